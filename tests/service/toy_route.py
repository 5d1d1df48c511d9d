"""`cvaformer serve` with more routes, of which one takes a file and a query parameter."""

import asyncio

from fastapi import Request, Response

from cvaformer.cli import main
from cvaformer.service.http.route import Route
from cvaformer.service.http.routes import ROUTES


async def shout(request: Request, delay: float = 0) -> Response:
    """The body in capitals."""
    await asyncio.sleep(delay)
    return Response(request.state.body.upper(), media_type="text/csv")


async def hello() -> None:
    """Shares its path with a route that has other rules."""


if __name__ == "__main__":
    ROUTES.append(Route("/shout", hello, public=True))
    ROUTES.append(Route("/shout", shout, ("text/csv",), body=("text/csv",)))
    main()
