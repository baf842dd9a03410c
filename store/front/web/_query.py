"""The parameters of the pages' addresses."""

from datetime import UTC, date, datetime, time
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from store.program import Status
from store.repository import ChangeKind, Health, RowState, Wanted

_Number = Annotated[int, Field(ge=0, lt=2**31)]
_Version = Annotated[int, Field(ge=1, lt=2**31)]
_Text = Annotated[str, Field(pattern=r"^[^\x00]*$")]


class Query(BaseModel):
    """The query parameters of a page's address. Any page may take any of them."""

    id: _Number = 0
    name: _Text = ""
    run: _Text = ""
    old: _Version = 1
    new: _Version = 1
    before: _Number | None = None
    after: _Text | None = None
    search: _Text = ""
    health: Health | None = None
    status: Status | None = None
    proposer: _Text | None = None
    since: date | None = None
    until: date | None = None
    as_of: date | None = None
    kind: ChangeKind | None = None
    person: _Text | None = None
    task: Literal["passed", "failed"] | None = None
    state: RowState | None = None
    start: _Number = 0  # the number of a batch's row
    decided: str = Field("", max_length=5_000)  # the ids of runs, with blanks between them

    @property
    def period(self) -> tuple[datetime | None, datetime | None]:
        since = datetime.combine(self.since, time.min, UTC) if self.since else None
        return since, datetime.combine(self.until, time.max, UTC) if self.until else None

    @property
    def wanted_changes(self) -> Wanted:
        person = self.person and self.person.strip()
        return Wanted(self.name.strip() or None, self.kind, person, *self.period)

    def but(self, **changed: object) -> dict[str, Any]:
        """Return the parameters for a link to the same list, with these changed."""
        return self.model_dump(exclude_defaults=True, exclude={"decided"}) | changed
