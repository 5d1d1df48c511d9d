"""`cvaformer inspect`"""

from typing import Any

import typer

from cvaformer.cli.flags import JsonFlag, TableArgument, with_table_flags


@with_table_flags
def inspect(table: TableArgument, *, as_json: JsonFlag = False, options: Any) -> None:
    """Show how a table is read, before any training."""
    import orjson

    from cvaformer.data.reading import read_table
    from cvaformer.data.summary import describe, summarise

    rows = read_table(table, options)
    typer.echo(
        orjson.dumps(describe(rows), option=orjson.OPT_INDENT_2) if as_json else summarise(rows)
    )
