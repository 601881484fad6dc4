#!/usr/bin/env python3
"""How often recommend's 95% promise breaks on fresh cases, and how loose its tolerances are."""

import campaign
import numpy as np

RATE = 1e-2


def main():
    from populations import SCENARIOS, calibrate, fresh_cases

    parser = campaign.parser_for(__doc__)
    parser.add_argument("--calibrations", type=int, default=400, help="for each kind of error")
    parser.add_argument("--cases", type=int, default=600, help="in each calibration")
    parser.add_argument("--fresh", type=int, default=200_000)
    options = parser.parse_args()

    print(f"{'errors':28} {'broken':>12}  median true rate at 20,000 cases (with ties)")
    broken = 0
    with campaign.scratch_tool(options) as tool:
        for scenario in SCENARIOS:
            fresh = fresh_cases(tool, scenario, options.fresh)
            answers = calibrate(tool, scenario, options.calibrations, options.cases, RATE)
            own = sum(fresh.flake_rates(answer)[0] > RATE for answer in answers)
            large = calibrate(tool, scenario, 5, 20_000, RATE)
            strict, tied = np.median([fresh.flake_rates(answer) for answer in large], axis=0)
            print(f"{scenario:28} {own:5} of {len(answers)}  {strict:.4f} ({tied:.4f})", flush=True)
            broken += own
    total = options.calibrations * len(SCENARIOS)
    print(f"A rate of {RATE} was broken in {broken} of {total} calibrations: {broken / total:.1%}")


if __name__ == "__main__":
    main()
