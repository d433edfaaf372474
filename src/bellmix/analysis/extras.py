"""What a command reports about a fit, beyond the fit itself."""

from dataclasses import dataclass, field
from typing import Any

from bellmix.analysis.bootstrap import Bootstrap
from bellmix.analysis.likelihood_ratio import LikelihoodRatioTest, table_of_tests
from bellmix.analysis.traits import Description
from bellmix.mixture.cutoffs import Intervals


@dataclass
class Extras:
    """Filled in as each part is finished, so that an interruption keeps those before it."""

    description: Description | None = None
    bootstrap: Bootstrap | None = None
    tests: list[LikelihoodRatioTest] = field(default_factory=list)
    # Why each of the file's other columns was not fitted.
    left_out: dict[str, str] = field(default_factory=dict)

    @property
    def cutoff_intervals(self) -> Intervals | None:
        return self.bootstrap.cutoff_intervals if self.bootstrap else None

    def as_json(self, n_components: int) -> dict[str, Any]:
        """`lrt` is the test of this many components, or the first if that has none."""
        document: dict[str, Any] = {}
        if self.description:
            document |= self.description.classification.as_json()
            document["description"] = self.description.as_json()
        if self.tests:
            own = next((t for t in self.tests if t.n_components == n_components), self.tests[0])
            document |= {"lrt": own.as_json(), "lrt_by_k": [t.as_json() for t in self.tests]}
        return document

    def paragraphs(self) -> list[str]:
        parts = [self.description.table_of_others()] if self.description else []
        parts += [table_of_tests(self.tests)] if self.tests else []
        return parts + ([str(self.bootstrap)] if self.bootstrap else [])
