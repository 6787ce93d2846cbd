"""The requests that `neurank suggest` answers: the data's own, or that of a profile."""

from pathlib import Path

from neurank.data.collection import VenueData
from neurank.data.tables.folder import Folder
from neurank.data.tables.venues import read_places
from neurank.errors import NeurankError
from neurank.study.config.build import read_data
from neurank.study.config.nodes import build, with_defaults
from neurank.suggest.config import SuggestConfig
from neurank.suggest.profile import request_for


def load_requests(config: SuggestConfig) -> VenueData:
    """The data's own requests, judged or not, or else that of the profile."""
    node, folder = with_defaults(config.data, "data"), None
    if config.options["data"] == "tables":
        keys = ("files", "columns", "encoding", "decimal", "date_format")
        how = {key: build(node[key], f"data.{key}") for key in keys}
        folder = Folder(Path(node["path"]), header=node["header"] or {}, **how)
        if config.profile is None and not folder.paths("ratings"):
            raise NeurankError(f"{folder.path} has no ratings. Give someone's with profile=FILE.")
    if folder and config.profile is not None:
        places = read_places(folder, build(node["scale"], "data.scale"), node["strict"])
    else:
        data = read_data({**node, "judged": False} if "judged" in node else node)
        if not isinstance(data, VenueData):
            raise NeurankError(
                "This data has no people or ratings to suggest from. Use `neurank score`."
            )
        if config.profile is None:
            return data
        places = data.collections[0]
    return request_for(config.profile, places, config.city, config.context, config.profile_encoding)
