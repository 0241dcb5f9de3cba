"""Numbers each customer's visits. Hive sends the clicks in order of customer and time, one to a line."""

import sys
from itertools import groupby

# A click after so many seconds without one begins a new visit.
PAUSE = 1800


def main() -> None:
    clicks = (line.rstrip("\n").split("\t") for line in sys.stdin)
    for _, own_clicks in groupby(clicks, key=lambda click: click[0]):
        visit = 0
        last_time = None
        for click in own_clicks:
            time = int(click[1])
            if last_time is None or time - last_time > PAUSE:
                visit += 1
            last_time = time
            print(*click, visit, sep="\t")


if __name__ == "__main__":
    main()
