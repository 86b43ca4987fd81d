"""The commands that manage API keys. They work on the database itself, not through the API."""

from typing import Annotated

import typer

from lateo_cli.server import DataDir

app = typer.Typer(help="Create, list and revoke API keys.", no_args_is_help=True)


@app.command()
def create(
    project: Annotated[str, typer.Option(help="The project, which is created if it is new.")],
    read_only: Annotated[bool, typer.Option("--read-only", help="The key can read but not change.")] = False,
    data_dir: DataDir = None,
) -> None:
    """Print a new key. Only its hash is stored, so it cannot be shown again."""
    from lateo_cli.connect import connected
    from lateo_store import keys

    if not project.strip() or not project.isprintable():
        raise typer.BadParameter("Give the project a name.", param_hint="--project")
    with connected(data_dir) as store:
        keys.add_key(store.database, project, key := keys.new_key(), read_only)
    print(key)


@app.command("list")
def list_(data_dir: DataDir = None) -> None:
    """List the keys by id, with tabs between the columns."""
    from lateo_cli.connect import connected
    from lateo_store import ids, keys

    with connected(data_dir) as store:
        print("id", "created", "access", "project", sep="\t")
        for key in keys.list_keys(store.database):
            access = "revoked" if key.revoked_at else "read-only" if key.read_only else "full"
            print(key.id, f"{ids.created_at(key.id):%Y-%m-%d}", access, key.project, sep="\t")


@app.command()
def revoke(
    key: Annotated[str, typer.Argument(help="The key's id, or the key itself.")], data_dir: DataDir = None
) -> None:
    """Refuse a key from now on, with the links and sign-ins that were made with it."""
    from lateo_cli.connect import connected
    from lateo_store import keys

    with connected(data_dir) as store:
        keys.revoke_key(store.database, key)
