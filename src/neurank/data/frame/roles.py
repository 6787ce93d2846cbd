"""Which columns of a feature table are its query, document, label, person and so on."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from itertools import product

import polars as pl

from neurank.data import leaks
from neurank.data.roles import (
    FRAME_NAMES,
    OTHER_PEOPLE,
    OUTCOMES,
    all_names,
    ambiguous,
    candidates,
    cells,
    choose,
    determines,
    has_name,
    is_id_name,
    is_kind_of,
    may_hold_ids,
    original_name,
    same_groups,
    same_values,
)
from neurank.data.split_columns import holds_parts, is_flag_name
from neurank.errors import FileError, NeurankError
from neurank.io.table import Table, named, normal_name


@dataclass(frozen=True, eq=False)
class FrameRoles:
    """Finds the columns by their settings, or else by `FRAME_NAMES` and their values."""

    table: Table
    given: Mapping[str, object]
    """The setting of each role: a name, None to find the column, or False for no column."""
    reserved: Collection[str] = ()
    """Columns that get a role only by a setting."""
    judgements: pl.DataFrame | None = None
    scoring: bool = False
    """Whether the rows are only to be scored, which needs no label, split or person."""
    found: dict[str, str] = field(default_factory=dict, init=False)

    def find(self) -> dict[str, str]:
        """The column of each role that the table has."""
        for role, name in self.given.items():
            if name is not None and name is not False:
                self.found[role] = self.table.need(str(name), setting=f"data.{role}")
        if self.found.get("label", "") in (self.found.get(key) for key in ("query", "document")):
            raise NeurankError(f"'{self.found['label']}' cannot be both an id and data.label.")
        if self.judgements is not None:
            self.found.update(self._ids_of_qrels(self.judgements))
        finders = {
            "query": self._query,
            "document": self._document,
            "label": self._label,
            "split": self._split,
            "person": self._person,
            "position": self._position,
        }
        for role, finder in finders.items():
            if self._open(role) and (column := self._attempt(role, finder)):
                self.found[role] = column
        return {role: self.found[role] for role in self.given if role in self.found}

    def _attempt(self, role: str, finder: Callable[[], str | None]) -> str | None:
        try:
            return finder()
        except FileError:
            if self.scoring and role not in ("query", "document"):
                return None
            raise

    def _open(self, role: str) -> bool:
        return role not in self.found and self.given[role] is None

    def _free(self) -> list[str]:
        taken = {*self.found.values(), *self.reserved}
        return [column for column in self.table.rows.columns if column not in taken]

    def _candidates(self, role: str) -> list[str]:
        """The best-named free columns. Among several, an empty one does not count."""
        columns = named(self._free(), all_names(FRAME_NAMES[role]))
        if len(columns) > 1:
            columns = [c for c in columns if cells(self.table, c).is_not_null().any()] or columns
        return candidates(columns, FRAME_NAMES[role])

    def _query(self) -> str:
        column = choose(self.table, self._candidates("query"), "data.query", same_groups)
        return column or self.table.need(*all_names(FRAME_NAMES["query"]), setting="data.query")

    def _document(self) -> str | None:
        columns = self._candidates("document")
        if len(columns) > 1:  # A document is in a query once.
            queries = self.table.ids(self.found["query"]).alias("query")
            pairs = {
                c: pl.DataFrame({"query": queries, "id": cells(self.table, c)}) for c in columns
            }
            columns = [c for c in columns if pairs[c].is_unique().all()] or columns[:1]
        ids = [column for column in columns if is_id_name(column)]
        return choose(self.table, ids or columns[:1], "data.document")

    def _ids_of_qrels(self, judgements: pl.DataFrame) -> dict[str, str]:
        """The query and document columns, if the qrels leave no doubt about them.

        Numbers overlap by chance, so matching more is no proof. The columns must be the only ones
        to match at all, or the only ones to match in full.
        """
        others = [c for c in self._free() if may_hold_ids(c)]
        queries, documents = (
            named(self._free(), all_names(FRAME_NAMES[role])) + extra
            if self._open(role)
            else [column for key, column in self.found.items() if key == role]
            for role, extra in (("query", []), ("document", others))
        )
        pairs = [(q, d) for q, d in product(queries, dict.fromkeys(documents)) if q != d]
        some, full = [], []
        for query, document in pairs if len(pairs) > 1 else ():
            ids = pl.DataFrame(
                {"query": cells(self.table, query), "document": cells(self.table, document)}
            )
            matched = len(judgements.join(ids, on=ids.columns, how="semi"))
            if matched and ids.is_unique().all():
                some.append({"query": query, "document": document})
                if matched in (len(ids), len(judgements.join(ids, on="query", how="semi"))):
                    full.append(some[-1])
        best = full or some
        for other, role in product(best[1:], ("query", "document")):
            if not same_values(self.table, best[0][role], other[role]):
                raise ambiguous(self.table, [best[0][role], other[role]], f"data.{role}")
        # An id column of another name must match in full to count.
        unusual = set(others) - set(named(others, all_names(FRAME_NAMES["document"])))
        usual = bool(best) and best[0]["document"] not in unusual
        return best[0] if full or usual else {}

    def _label(self) -> str | None:
        columns = named(self._free(), all_names(FRAME_NAMES["label"]))
        if len(columns) > 1:
            columns = [column for column in columns if self._holds_numbers(column)] or columns
        columns = candidates(columns, FRAME_NAMES["label"])
        column = choose(self.table, columns, "data.label", _same_labels)
        if column and normal_name(column) in ("y", "target", "grade"):
            self._check_vague_label(column)
        return column

    def _holds_numbers(self, column: str) -> bool:
        return self.table.is_numeric(column) and cells(self.table, column).is_not_null().any()

    def _check_vague_label(self, label: str) -> None:
        """`y` may be a coordinate, and `grade` or `target` a feature, beside the true label."""
        others = [c for c in self._free() if c != label and self._holds_numbers(c)]
        rivals = [
            column
            for column in others
            if has_name(column, OUTCOMES) or is_kind_of(column, "label")
            if self._is_graded(column)
        ]
        if normal_name(label) == "y" and not self._is_graded(label):
            rivals += named(others, ["rating", "stars"]) + [c for c in others if self._is_graded(c)]
            if not rivals and (x := named(others, ["x"])):
                message = f"'{label}' beside '{x[0]}' may be a coordinate. Give data.label=NAME."
                raise FileError(self.table.path, message)
        choose(self.table, [label, *rivals], "data.label")

    def _is_graded(self, column: str) -> bool:
        grades = ["-1", *"012345", "true", "false", "yes", "no"]
        return bool(cells(self.table, column).str.to_lowercase().is_in(grades).all())

    def _split(self) -> str | None:
        columns = self._candidates("split") or [
            c for c in self._free() if holds_parts(self.table, c) and not is_flag_name(c)
        ]
        if len(columns) > 1:
            columns = [c for c in columns if cells(self.table, c).n_unique() > 1] or columns
        return choose(self.table, columns, "data.split", same_groups)

    def _person(self) -> str | None:
        query = self.found["query"]
        if named([query], all_names(FRAME_NAMES["person"])):
            return None
        columns = named(self._free(), all_names(FRAME_NAMES["person"]))
        columns = [c for c in columns or self._merged_people() if _holds_names(self.table, c)]
        others = [c for c in self._free() if has_name(c, OTHER_PEOPLE)]
        for group in (columns, others):
            if owners := [c for c in group if tells_lists_apart(self.table, c, query)]:
                return choose(self.table, owners, "data.person", same_groups)
        # A column that belongs to the candidates, such as their author, says nothing about folds.
        # Any other divides a query between people, which `people_of` refuses.
        document = self.found.get("document")
        for column in columns:
            if not (document and self._describes(document, column)):
                people_of(self.table, column, query)
        return None

    def _position(self) -> str | None:
        """A column of that name is a display position only if no list has a place twice."""
        queries = self.table.ids(self.found["query"])
        columns = [
            column
            for column in self._candidates("position")
            if cells(self.table, column).str.contains(r"^\d+$").all(ignore_nulls=False)
            if pl.DataFrame({"query": queries, "at": cells(self.table, column)}).is_unique().all()
        ]
        return choose(self.table, columns, "data.position")

    def _merged_people(self) -> list[str]:
        """Columns such as `user_id_x`, which a merge leaves in place of `user_id`."""
        names = all_names(FRAME_NAMES["person"])
        return [column for column in self._free() if named([original_name(column)], names)]

    def _describes(self, document: str, column: str) -> bool:
        """Whether documents recur, and each always has the same value in `column`."""
        documents = self.table.ids(document)
        recur = documents.n_unique() + leaks.MIN_ROWS <= len(documents)
        return recur and determines(documents, cells(self.table, column))


def _same_labels(table: Table, one: str, other: str) -> bool:
    """Whether two columns are equal, or `other` only recodes the one that is called `label`."""
    if same_values(table, one, other):
        return True
    return normal_name(one) == "label" and same_groups(table, one, other)


def tells_lists_apart(table: Table, column: str, query: str) -> bool:
    """Whether a column holds names or ids, one for each list."""
    values = table.rows[column]
    if values.dtype.is_nested() or values.dtype.is_temporal() or values.dtype == pl.Object:
        return False
    head = table.rows.head(leaks.SAMPLE)
    if not _one_per_list(head[query], head[column]):  # This rules out most columns at once.
        return False
    return _holds_names(table, column) and _one_per_list(table.ids(query), cells(table, column))


def _one_per_list(queries: pl.Series, values: pl.Series) -> bool:
    return determines(queries.filter(values.is_not_null()), values.drop_nulls())


def _holds_names(table: Table, column: str) -> bool:
    """Whether a column tells several people or queries apart, and is no measure, flag or row id."""
    values = cells(table, column).drop_nulls()
    if not 1 < values.n_unique() < len(table):
        return False
    if is_id_name(column):
        return True
    flags = values.str.to_lowercase().is_in(["0", "1", "true", "false", "yes", "no"]).all()
    fractions = values.str.contains(r"^-?\d*[.,]\d+$").any() and table.is_numeric(column)
    return not flags and not fractions


def people_of(table: Table, person: str, query: str) -> pl.Series:
    """Each row's person."""
    remedy = (
        f"If each '{person}' has lists of their own, give data.query a column that tells those "
        "apart. To make folds by query all the same, give data.person=false."
    )
    return owner_of_each_row(table, person, query, "belongs to two people", remedy)


def owner_of_each_row(
    table: Table, column: str, query: str, problem: str, remedy: str
) -> pl.Series:
    """A column of ids with one per query. A query without one, as a guest's, stands alone."""
    known = cells(table, column).is_not_null()
    ids = replace(table, rows=table.rows.select(column)).take(known.arg_true()).ids(column)
    owners = pl.repeat(None, len(table), dtype=pl.String, eager=True).scatter(known.arg_true(), ids)
    rows = pl.DataFrame({"query": table.ids(query), "person": owners})
    first = rows.select(pl.col("person").drop_nulls().first().over("query")).to_series()
    table.refuse((owners != first).fill_null(False), query, problem, remedy)
    return first.fill_null("anonymous:" + rows["query"])
