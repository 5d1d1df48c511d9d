"""`cvaformer serve`"""

from pathlib import Path
from typing import Annotated, Literal

from typer import Option


def serve(
    *,
    models: Annotated[
        Path | None, Option(help="The folder of checkpoints. Default: models.")
    ] = None,
    host: Annotated[str | None, Option(help="Default: 127.0.0.1, this machine only.")] = None,
    port: Annotated[int | None, Option(help="Default: 8000. 0 takes a free one.")] = None,
    device: Annotated[
        Literal["auto", "cpu", "cuda"] | None, Option(help="auto takes CUDA when it works.")
    ] = None,
    engine: Annotated[
        Literal["auto", "onnxruntime", "torch"] | None, Option(help="auto prefers ONNX Runtime.")
    ] = None,
    precision: Annotated[
        Literal["exact", "fast"] | None,
        Option(help="fast is 8 bits, or bfloat16 on CUDA, if the error holds. Default: exact."),
    ] = None,
    threads: Annotated[
        int | None, Option(help="The engine's. Default: the cores, within the CPU quota.")
    ] = None,
    default_model: Annotated[
        str | None, Option(help="The model of requests that name none. Default: the only one.")
    ] = None,
    timeout: Annotated[
        float | None, Option(help="Seconds before a request gets 504. Default: 30.")
    ] = None,
    stall_timeout: Annotated[
        float | None,
        Option(help="Seconds that one batch may run before /health fails. Default: 60."),
    ] = None,
    drain_seconds: Annotated[
        int | None, Option(help="How long to take requests after /ready drops. Default: 1.")
    ] = None,
    poll_seconds: Annotated[
        float | None, Option(help="How often to look for a promoted version. Default: 1.")
    ] = None,
    queue_tokens: Annotated[
        int | None,
        Option(help="Variables that may wait. More means fewer 429s, longer waits. Default: 8192."),
    ] = None,
    in_flight_megabytes: Annotated[
        int | None, Option(help="Room for the bodies and answers under way. Default: 256.")
    ] = None,
    pinned_megabytes: Annotated[
        int | None, Option(help="Room for versions that are not promoted. Default: 512.")
    ] = None,
    live_megabytes: Annotated[
        int | None, Option(help="Room for forecasts that await scoring; 0 is off. Default: 64.")
    ] = None,
    log_level: Annotated[
        Literal["info", "warning", "error"] | None,
        Option(help="info, the default, has a line for each request."),
    ] = None,
) -> None:
    """Serve the promoted version of every model over HTTP.

    Each flag has a variable, such as CVAFORMER_PORT. Set CVAFORMER_API_KEY to require a key.
    """
    flags = dict(locals())

    from cvaformer.service import server
    from cvaformer.service.settings import ServeSettings

    server.serve(ServeSettings.from_flags(**flags))
