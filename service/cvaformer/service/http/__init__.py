"""The routes, and the layers that a request passes on its way to them."""
