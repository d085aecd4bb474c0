"""`linbench backends`."""

from __future__ import annotations

from typing import Annotated, Any

from typer import Context, Option

from linbench.cli.options import Environments, Json, Placement, takes


@takes(Placement, Environments)
def backends(
    context: Context,
    remove_env: Annotated[
        list[str] | None, Option(metavar="NAME", help="Delete a built environment.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Show what can run here and why the rest cannot; list or remove built environments."""
    from linbench.cli.settings import settings_from
    from linbench.cli.terminal import messages, print_json, print_table, results
    from linbench.harness.bench import Bench
    from linbench.solvers.backend import Unavailable
    from linbench.solvers.registry import registration
    from linbench.workers import environments
    from linbench.workers.messages import WorkerError

    if remove_env:
        for name in remove_env:
            environments.remove(name)
            results.print(f"Removed {name}")
        return
    settings = settings_from(context.params)
    found: list[dict[str, Any]] = []
    with Bench(settings.environments) as bench, messages.status("Starting each backend"):
        for each in settings.series:
            entry = {
                "backend": each.backend,
                "env": each.env,
                "styles": registration(each.backend).styles,
            }
            try:
                found.append(
                    entry
                    | bench.worker(each.backend, each.device, each.env).facts
                    | {"available": True}
                )
            except (Unavailable, WorkerError) as error:
                found.append(entry | {"available": False, "reason": str(error)})
    built = environments.built()
    if as_json:
        return print_json({"backends": found, "environments": built})

    def standing(entry: dict[str, Any]) -> str:
        if not entry["available"]:
            return f"unavailable: {entry['reason']}"
        framework = registration(entry["backend"]).packages[0]
        return f"{framework} {entry['versions'].get(framework, '')}, Python {entry['python']}"

    rows = [
        [f"{e['backend']}@{e['env']}".removesuffix("@"), standing(e), ", ".join(e["styles"])]
        for e in found
    ]
    print_table("", ["backend", f"on {settings.device}", "styles"], rows)
    if built:
        rows = [[name, e["python"], " ".join(e["requirements"])] for name, e in built.items()]
        print_table(
            f"Built environments, in {environments.cache_folder()}",
            ["name", "Python", "requirements"],
            rows,
        )
