"""Makes scipy_oracle.json: python3 scipy_oracle.py > scipy_oracle.json

An interval ends at the ratios r for which SciPy's t-test of `new` against r * `old` gives p = alpha.
"""

import json

import numpy as np
from scipy import optimize, stats

random = np.random.default_rng(4)


def case(old_runs: int, new_runs: int, paired: bool, ratio: float, noise: float, metrics: int) -> dict[str, object]:
    drift = random.lognormal(0, noise, max(old_runs, new_runs)) if paired else np.ones(max(old_runs, new_runs))
    old = np.round(1e6 * drift[:old_runs] * random.lognormal(0, noise, old_runs))
    new = np.round(1e6 * ratio * drift[:new_runs] * random.lognormal(0, 2 * noise, new_runs))

    def p_value(r: float) -> float:
        test = stats.ttest_rel(new, r * old) if paired else stats.ttest_ind(new, r * old, equal_var=False)
        return float(test.pvalue)

    estimate = new.mean() / old.mean()
    low, high = (optimize.brentq(lambda r: p_value(r) - 0.05 / metrics, estimate, end, xtol=1e-14) for end in (1e-9, 1e9))
    return {
        "old": old.astype(int).tolist(), "new": new.astype(int).tolist(), "paired": paired, "metrics": metrics,
        "old_stddev": old.std(ddof=1), "new_mean": new.mean(), "change": estimate - 1, "low": low - 1, "high": high - 1,
        "differs": bool(p_value(1) < 0.05 / metrics),
    }


CASES = [
    (2, 2, True, 1.2, 0.01, 1), (3, 3, True, 1.0, 0.03, 1), (10, 10, True, 1.5, 0.1, 1), (10, 10, True, 0.7, 0.1, 40),
    (10, 10, True, 1.1, 0.1, 1000), (2, 3, False, 2.0, 0.02, 1), (10, 10, False, 1.03, 0.1, 1),
    (5, 20, False, 0.5, 0.1, 7), (20, 4, False, 3.0, 0.05, 1), (120, 130, False, 1.05, 0.1, 3),
]
print("[\n" + ",\n".join(json.dumps(case(*it)) for it in CASES) + "\n]")
