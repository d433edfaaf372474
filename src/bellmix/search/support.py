"""Which structures `covariance_type="auto"` tries: those that the rows and the memory support."""

from bellmix import tuning
from bellmix.data.source import Source
from bellmix.families.structures import Structure, all_codes, structure_named

_PLAIN_ALIGNED = ("EII", "VII", "EEI", "VVI")


def is_too_wide(rows: Source, k: int, rows_a_column: float = 1) -> bool:
    """Whether k dense covariances would cost much, and rest on too few rows to be worth it."""
    d, n = rows.n_columns, max(rows.n_weighted, rows.total_weight)
    rows_a_column = max(rows_a_column, d / tuning.COSTLY_COLUMNS)
    return d > tuning.MOST_ROTATED_COLUMNS and n < rows_a_column * k * d


def supported_codes(counts: list[int], rows: Source) -> list[str]:
    """Those that the rows can estimate. On a wide table, only the plainest that fit in memory."""
    d, n = rows.n_columns, max(rows.n_weighted, rows.total_weight)
    every = {code: structure_named(code, d) for code in all_codes(d)}
    # The fewest components, beyond the one that all structures share, that the grid has.
    k = min((count for count in counts if count > 1), default=1)

    def has_rows(structure: Structure) -> bool:
        own = structure.code[2] == "V"
        return not structure.oriented or n >= (d + 1) * max(k * own, 2)

    supported = [code for code, structure in every.items() if has_rows(structure)]
    aligned = [code for code in supported if not every[code].oriented]
    if d <= tuning.MOST_ROTATED_COLUMNS and _fits_in_memory(supported, counts, d):
        return supported
    # The low-rank pass takes neither gaps nor errors.
    exact = not rows.sample().incomplete and rows.sample().errors is None
    low_rank = [*_PLAIN_ALIGNED, "factor"] if exact else aligned
    if exact and is_too_wide(rows, counts[-1], tuning.DENSE_ROWS_A_COLUMN):
        return low_rank
    # Rotations cost d^3 many times a step, and any correlated candidate makes all of them dense.
    for tier in (*_PLAIN_ALIGNED, "EEE", "VVV"), ("VVI", "EEE", "VVV"), ("VVI", "EEE"):
        codes: list[str] = [code for code in tier if code in supported]
        if "EEE" in codes and _fits_in_memory(codes, counts, d):
            return codes
    return low_rank


def _fits_in_memory(codes: list[str], counts: list[int], d: int) -> bool:
    return len(codes) * sum(counts) * d * d <= tuning.AUTO_GRID_CELLS
