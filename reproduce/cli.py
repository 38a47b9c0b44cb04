"""The `hakg` command's flags. Everything else is imported only when a command runs, so that --help is instant."""

import re
import sys
from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer import Argument, Option

from hakg.support.errors import HakgError

app = typer.Typer(
    help="HAKG and its baselines under one leak-free protocol.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _device(text: str) -> str:
    if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", text):
        raise typer.BadParameter("use auto, cpu, cuda or cuda:N")
    return text


_MODEL, _DATASET = "A model's name, or the path of an adapter's .py file.", "A dataset's name, a folder or a file."
Target = Annotated[str, Argument(help="Such as fig4, table3-timing or all. `hakg targets` lists them.")]
Profile = Annotated[str, Option(help="smoke, quick, cpu, paper, or the path of a .toml file.")]
OneDataset = Annotated[str, Option("--dataset", help=_DATASET)]
Datasets = Annotated[list[str] | None, Option("--dataset", help=_DATASET + " May repeat.")]
Models = Annotated[
    list[str] | None,
    Option(
        "--model",
        help=_MODEL + " Or a group: paper, references, modern, all. May repeat. Paths alone join the usual models.",
    ),
]
Focus = Annotated[str | None, Option(help="The model that is highlighted, tested against the rest, ablated and swept.")]
Seeds = Annotated[int | None, Option(min=1, max=1000, help="Repeat each run with this many seeds.")]
Results = Annotated[Path, Option(help="The folder of runs and outputs.")]
Split = Annotated[
    Literal["auto", "leave-one-out", "ratio", "temporal", "cold-items"] | None,
    Option(help="auto: a folder's own, else leave-one-out."),
]
Ratio = Annotated[float | None, Option(help="The share for training. Alone, it means a random split.")]
Cut = Annotated[str | None, Option(help="Split in time at this date, such as 2024-01-31, or after this share.")]
MinRating = Annotated[float | None, Option(help="Keep only interactions rated at least this.")]
Core = Annotated[int | None, Option(min=1, help="Keep only users and items with at least this many interactions.")]
Refit = Annotated[bool, Option("--refit", help="After choosing on validation, train on that part too.")]
Repeats = Annotated[
    Literal["left-out", "misses"] | None,
    Option(help="What a given split's test pairs count as if it trains on them too."),
]
Ranking = Annotated[
    Literal["sampled", "full"] | None, Option(help="Against sampled negatives, or the whole catalogue.")
]
Users = Annotated[int | None, Option(min=1, help="Evaluate a seeded sample of this many users.")]
Metrics = Annotated[list[str] | None, Option("--metric", help="Such as recall@20. May repeat.")]
Device = Annotated[str, Option(callback=_device, help="auto, cpu, cuda or cuda:N.")]
Scheduler = Annotated[str | None, Option(help="The address of a Dask scheduler to send runs to.")]
Rerun = Annotated[list[str] | None, Option(help="Train this model again, whatever is stored. May repeat.")]
Reuse = Annotated[str | None, Option(help="published, or a folder from `hakg publish`: take the runs that it ships.")]
Seed = Annotated[int, Option(min=0, max=2**32 - 1, help="The model's seed. The split has its own.")]
Assignments = Annotated[list[str] | None, Option("--set", help="A setting as key=value. May repeat.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object.")]


def _perform(context: typer.Context, command: str, *arguments: Any, **changes: Any) -> None:
    from reproduce import commands
    from reproduce.options import Options
    from reproduce.study import Study

    given = {
        each.name: context.params[each.name] for each in fields(Options) if context.params.get(each.name) is not None
    }
    given["results"] = Path(given.get("results", "results"))
    with Study(Options(**given | changes)) as study:
        getattr(commands, command)(study, *arguments)


@app.command("plan", help="List the runs that a target needs, which are done or stale, and the time left.")
@app.command("reproduce", help="Make a figure or table, running only what is not stored yet.")
def reproduce(
    context: typer.Context,
    target: Target,
    profile: Profile = "quick",
    datasets: Datasets = None,
    models: Models = None,
    focus: Focus = None,
    seeds: Seeds = None,
    results: Results = Path("results"),
    split: Split = None,
    ratio: Ratio = None,
    cut: Cut = None,
    min_rating: MinRating = None,
    core: Core = None,
    refit: Refit = False,
    repeats: Repeats = None,
    ranking: Ranking = None,
    users: Users = None,
    metrics: Metrics = None,
    sweep: Annotated[str | None, Option(help="For fig-sweep: only this one of the focus model's sweeps.")] = None,
    trials: Annotated[int, Option(min=1, max=1000, help="For tune: the trials that each model gets.")] = 16,
    jobs: Annotated[int | None, Option(min=1, help="Trainings at once. They share all cores.")] = None,
    device: Device = "auto",
    scheduler: Scheduler = None,
    rerun: Rerun = None,
    reuse: Reuse = None,
    at_hand: Annotated[
        bool, Option("--at-hand", help="For reproduce: train nothing; mark gaps and stale runs.")
    ] = False,
    as_json: Annotated[bool, Option("--json", help="For plan: print one JSON object.")] = False,
) -> None:
    _perform(context, str(context.info_name), target, as_json if context.info_name == "plan" else at_hand)


@app.command()
def run(
    context: typer.Context,
    model: Annotated[str, Option(help=_MODEL)],
    dataset: OneDataset = "ml-100k",
    profile: Profile = "quick",
    seed: Seed = 0,
    assignments: Assignments = None,
    results: Results = Path("results"),
    split: Split = None,
    ratio: Ratio = None,
    cut: Cut = None,
    min_rating: MinRating = None,
    core: Core = None,
    refit: Refit = False,
    repeats: Repeats = None,
    ranking: Ranking = None,
    users: Users = None,
    metrics: Metrics = None,
    device: Device = "auto",
    scheduler: Scheduler = None,
    rerun: Rerun = None,
    reuse: Reuse = None,
    as_json: Json = False,
) -> None:
    """Train and score one model on one dataset."""
    _perform(context, "run", model, seed, assignments or [], as_json, datasets=[dataset])


@app.command()
def recommend(
    context: typer.Context,
    model: Annotated[str, Option(help=_MODEL)],
    dataset: OneDataset = "ml-100k",
    user: Annotated[list[str] | None, Option(help="A user's id in the data. May repeat. None: every user.")] = None,
    top: Annotated[int, Option(help="The length of each list.")] = 20,
    explain: Annotated[bool, Option("--explain", help="Give the paths behind each item.")] = False,
    as_json: Annotated[bool, Option("--json", help="Print one JSON list.")] = False,
    output: Annotated[Path | None, Option(dir_okay=False, help="Write the lists to this CSV file.")] = None,
    profile: Profile = "quick",
    seed: Seed = 0,
    assignments: Assignments = None,
    results: Results = Path("results"),
    split: Split = None,
    ratio: Ratio = None,
    cut: Cut = None,
    min_rating: MinRating = None,
    core: Core = None,
    refit: Refit = False,
    ranking: Annotated[
        Literal["sampled", "full"] | None, Option(help="Take the model as it was tuned under this ranking.")
    ] = None,
    device: Device = "auto",
    scheduler: Scheduler = None,
    rerun: Rerun = None,
) -> None:
    """List a stored model's best items for some users. It is trained first if it is not stored."""
    _perform(
        context,
        "recommend",
        model,
        seed,
        assignments or [],
        user or None,
        top,
        explain,
        as_json,
        output,
        datasets=[dataset],
    )


@app.command()
def data(
    context: typer.Context,
    dataset: Annotated[str, Argument(help=_DATASET)],
    split: Split = None,
    ratio: Ratio = None,
    cut: Cut = None,
    min_rating: MinRating = None,
    core: Core = None,
    as_json: Json = False,
) -> None:
    """Show a dataset's card: counts, types, relations, the split, source and terms."""
    _perform(context, "data", as_json, datasets=[dataset])


@app.command()
def check(
    context: typer.Context,
    names: Annotated[list[str] | None, Argument(metavar="[MODEL]...", help=_MODEL + " None: all of them.")] = None,
    results: Results = Path("results"),
) -> None:
    """Test an adapter on planted data, and say what to change."""
    _perform(context, "check", names or [])


@app.command()
def export(
    context: typer.Context,
    folder: Annotated[Path, Argument(help="Where the TSV files go.")],
    dataset: OneDataset = "ml-100k",
    profile: Profile = "quick",
    split: Split = None,
    ratio: Ratio = None,
    cut: Cut = None,
    min_rating: MinRating = None,
    core: Core = None,
    ranking: Ranking = None,
    users: Users = None,
) -> None:
    """Write the split and the candidates, for a model that runs elsewhere."""
    _perform(context, "export", folder, datasets=[dataset])


@app.command("import")
def import_(
    context: typer.Context,
    file: Annotated[
        Path,
        Argument(help="Columns user, item and score: every exported candidate, or under full ranking top-N lists."),
    ],
    name: Annotated[str, Option(help="The model's name in figures.")],
    dataset: OneDataset = "ml-100k",
    profile: Profile = "quick",
    results: Results = Path("results"),
    split: Split = None,
    ratio: Ratio = None,
    cut: Cut = None,
    min_rating: MinRating = None,
    core: Core = None,
    refit: Refit = False,
    repeats: Repeats = None,
    ranking: Ranking = None,
    users: Users = None,
    metrics: Metrics = None,
) -> None:
    """Add another program's scores to the comparisons."""
    _perform(context, "import_", name, file, datasets=[dataset])


@app.command()
def fetch(
    names: Annotated[list[str] | None, Option("--dataset", help="May repeat. None: all but KGAT's three.")] = None,
) -> None:
    """Download the named datasets into HAKG_DATA, for machines with no network."""
    from hakg.data.reading import named

    for name in names or named.FETCHED_BY_DEFAULT:
        print(f"{name}: {named.fetch(name)}")


@app.command()
def new_baseline(name: str) -> None:
    """Write a working adapter to start from: into baselines/ in a checkout, and here otherwise."""
    from reproduce.adapter_files import BASELINES
    from reproduce.starter import write_starter

    in_checkout = Path("baselines").resolve() == BASELINES
    file = write_starter(name, Path("baselines" if in_checkout else "."))
    steps = (f"make check MODELS={file}", "make fig4")
    if not in_checkout:
        steps = (f"hakg check {file}", f"hakg reproduce fig4 --model {file}")
    print(f"Wrote {file}. Edit it, run `{steps[0]}`, then `{steps[1]}`.")


@app.command()
def publish(
    context: typer.Context,
    folder: Annotated[Path, Argument(help="Where the profile's folder goes.")],
    profile: Profile = "quick",
    results: Results = Path("results"),
) -> None:
    """Copy a profile's PNG, CSV and Markdown outputs, and the records behind them."""
    _perform(context, "publish", folder)


@app.command()
def targets() -> None:
    """List the figures and tables."""
    from reproduce.targets import TARGETS

    for name, target in TARGETS.items():
        print(f"  {name:21}{target.title}")
    print(f"  {'all, report':21}Everything but tune, and one HTML page of it")


def main() -> None:
    try:
        app()
    except (HakgError, OSError) as error:
        sys.exit(f"Error: {error}")
