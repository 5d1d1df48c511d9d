"""The two pages and their files. Nothing on them comes from another host."""

from functools import cache
from importlib.resources import files
from pathlib import PurePath

from fastapi import Response

from cvaformer.api.errors import UnknownError
from cvaformer.service.http.route import Route

MEDIA_TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css"}
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; "
    "style-src 'self' 'unsafe-inline'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
}


async def page() -> Response:
    """A page for trying the models on a table."""
    return _file("index.html")


async def docs() -> Response:
    """The schema as a page."""
    return _file("docs.html")


async def asset(name: str) -> Response:
    """A script or a style sheet of the pages."""
    return _file(name)


def _file(name: str) -> Response:
    if name not in _contents():
        raise UnknownError("There is no such file.")
    return Response(_contents()[name], 200, HEADERS, MEDIA_TYPES[PurePath(name).suffix])


@cache
def _contents() -> dict[str, bytes]:
    folder = files("cvaformer.service") / "page"
    every = (*folder.iterdir(), *(folder / "vendor").iterdir())
    return {each.name: each.read_bytes() for each in every if each.name.endswith((*MEDIA_TYPES,))}


PAGE_ROUTES = [
    Route("/", page, ("text/html",), public=True),
    Route("/docs", docs, ("text/html",), public=True),
    Route(
        "/assets/{name}",
        asset,
        (*MEDIA_TYPES.values(),),
        errors=(UnknownError,),
        public=True,
        logged=False,
    ),
]
