"""TPC-H in skep, DuckDB, DataFusion and Polars, side by side, and a chart of it."""

import statistics

import tpch
from compare import Options, attempt, difference, load, open_engines, print_heading
from engines import Engine, Outcome, Peer, QueryFailed


def chart(title: str, milliseconds: dict[str, float]) -> str:
    """Horizontal bars, as SVG. Its colours can be read on a light page and on a dark one."""
    left, width, step = 190, 400, 28
    parts = [f'<text x="8" y="20" font-weight="bold">{title}</text>']
    for place, (name, value) in enumerate(milliseconds.items()):
        top, length = 36 + step * place, round(width * value / max(milliseconds.values()))
        colour = "#d9901a" if name.startswith("skep") else "#8c96a0"
        parts += [
            f'<text x="{left - 8}" y="{top + 15}" text-anchor="end">{name}</text>',
            f'<rect x="{left}" y="{top}" width="{length}" height="20" fill="{colour}"/>',
            f'<text x="{left + length + 6}" y="{top + 15}">{value:,.0f} ms</text>',
        ]
    size = f'width="{left + width + 90}" height="{44 + step * len(milliseconds)}"'
    style = 'font-family="sans-serif" font-size="14" fill="#737d87"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {size} {style}>', *parts, "</svg>", ""])


def run(options: Options) -> None:
    stored, files = tpch.suite("tpch", options, {}), tpch.on_parquet(options)
    engines: dict[str, Engine] = {}
    for suite, source in (stored, "its own file"), (files, "Parquet"):
        print_heading(suite.name)
        load(suite, options)
        engines |= {f"{engine.name}, {source}": engine for engine in open_engines(suite.name, options)}
    for name in "DataFusion", "Polars":
        engines[f"{name}, Parquet"] = Peer(name, tpch.generate("tpch", options), options.threads)

    print(f"\n{'ms':<16}" + "".join(f"{name:>22}" for name in engines))
    times: dict[str, list[float]] = {name: [] for name in engines}
    remarks = []
    for query in stored.queries:
        turns = [{name: attempt(engine, query) for name, engine in engines.items()} for _ in range(options.runs + 1)]
        outcomes: dict[str, list[Outcome]] = {name: [] for name in engines}
        for name, outcome in (each for turn in turns for each in turn.items()):
            if isinstance(outcome, QueryFailed):
                raise outcome
            outcomes[name].append(outcome)
        reference = "DuckDB, its own file"
        for name, runs in outcomes.items():
            times[name].append(1000 * statistics.median(each.seconds for each in runs[1:]))
            if wrong := difference(runs[0].rows, outcomes[reference][0].rows, query, engines[reference]):
                if name.startswith("skep"):
                    raise RuntimeError(f"{query.name} is wrong: {wrong}")
                remarks.append(f"{query.name} differs in {name}: {wrong}")
        print(f"{query.name:<16}" + "".join(f"{each[-1]:>22.0f}" for each in times.values()), flush=True)
    means = {name: statistics.geometric_mean(each) for name, each in times.items()}
    print(f"{'total':<16}" + "".join(f"{sum(each):>22.0f}" for each in times.values()))
    print(f"{'geometric mean':<16}" + "".join(f"{mean:>22.0f}" for mean in means.values()), *remarks, sep="\n")
    for engine in engines.values():
        engine.close()
    title = f"TPC-H at scale factor {options.scale:g} on {options.threads} threads: geometric mean of the 22 queries"
    (options.folder / "tpch.svg").write_text(chart(title, means))
    print(f"The chart is {options.folder / 'tpch.svg'}")
