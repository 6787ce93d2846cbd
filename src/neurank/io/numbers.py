"""Numbers as people and spreadsheets write them."""

import polars as pl

PLAIN = r"^([-+−.,(]*\d[\d.,\s'’]*(e[-+]?\d+|[-)])?|-?inf|true|false|\[\s*\x22?-?\.?\d(?s:.*))$"
"""What is meant as a number or a vector, in lower case, whether or not it can be read."""

_TRUTHS = {"true": "1", "false": "0", "yes": "1", "no": "0"}


def read_numbers(text: pl.Series, mark: str) -> pl.Series:
    """Numbers with this decimal mark and perhaps grouped thousands; null where they are not.

    Yes and no are 1 and 0, and so are true and false. A currency's sign is dropped if the column
    has only one.

    >>> read_numbers(pl.Series(["$1,200.50", "-$3", "12%", "Yes", "1.2.3"]), ".").to_list()
    [1200.5, -3.0, 0.12, 1.0, None]
    """
    other = "." if mark == "," else ","
    direct = text if mark == "." else text.str.replace_many([",", "."], [".", ","])
    numbers = direct.cast(pl.Float64, strict=False)
    if numbers.null_count() == text.null_count():
        return numbers
    text = text.str.normalize("NFKC").str.replace_all("−", "-").str.to_lowercase()
    text = text.str.replace(r"^\((.+)\)$|^(.+)-$", "-$1$2")  # As accountants write a negative.
    if text.str.extract(r"(\p{Sc})").drop_nulls().n_unique() == 1:
        text = text.str.replace(r"^([-+]?)\p{Sc} ?| ?\p{Sc}$", "$1")
    group = rf"[{other}\s'’]"
    cell = pl.lit(text).str.replace(r" ?%$", "")
    grouped = cell.str.contains(rf"^[-+]?[1-9]\d{{0,2}}({group}\d{{3}})+([{mark}]\d*)?$")
    cell = pl.when(grouped).then(cell.str.replace_all(group, "")).otherwise(cell)
    cell = cell.str.replace_many([other, mark], ["?", "."]).replace(_TRUTHS)
    cell = pl.when(text.str.ends_with("%")).then(cell + "e-2").otherwise(cell)
    return pl.select(cell.cast(pl.Float64, strict=False).alias(text.name)).to_series()
