"""The `hushql` command: its entry point, and the exit status for each way it can end."""

import sys
from contextlib import redirect_stderr

from hushql.cli.streams import InertStream, tell
from hushql.errors import BudgetExceeded, EngineError, Error, QueryRefused


def main() -> None:
    with redirect_stderr(InertStream(sys.stderr)):
        sys.exit(_run([_guard_sql_comment(argument) for argument in sys.argv[1:]]))


def _run(arguments: list[str]) -> int:
    try:
        # Imported here, so that Ctrl-C during start-up is caught too.
        from hushql.cli.commands import app

        app(arguments, prog_name="hushql")
    except QueryRefused as refusal:
        tell(str(refusal))
        return 3
    except Error as error:
        tell(f"Error: {error}")
        return 4 if isinstance(error, BudgetExceeded) else 1 if isinstance(error, EngineError) else 2
    except KeyboardInterrupt:
        return 130
    except BaseException as error:
        # A panic in a Rust extension is no Exception, and its traceback must not be shown either.
        if isinstance(error, SystemExit):
            raise
        tell(
            f"Error: hushql failed unexpectedly ({type(error).__name__}). The details are withheld, "
            "as they could quote private data. `hushql budget` shows whether anything was charged."
        )
        return 1
    return 0


def _guard_sql_comment(argument: str) -> str:
    """Put a space before SQL that opens with a `--` comment, so that it is not taken for an option."""
    return f" {argument}" if argument.startswith("--") and "\n" in argument else argument
