"""What one HTTP request may ask for. A batch counts as one request."""

from cvaformer.data import layout
from cvaformer.data.sources import Limits

MAX_VALUES, MAX_VARIABLES = layout.MAX_VALUES, layout.MAX_VARIABLES  # training keeps to these too
MAX_CONNECTIONS = 10_000  # at once, of all callers
MAX_HEADER_BYTES = 64 * 2**10
MAX_BODY_BYTES = 64 * 2**20
MAX_KEYS = 250_000  # in the body; and as many lists and objects
MAX_TOKENS = layout.MAX_TOKENS
MAX_ROWS = 100_000
MAX_QUANTILES = 99
MAX_BATCH_ITEMS = 1_000
MAX_PINNED_VERSIONS = 4  # each stays in memory until the request is answered
MAX_ID_LENGTH = 512
# Of the routes that take a table.
TABLE_LIMITS = Limits(unpacked_bytes=256 * 2**20, cells=32_000_000, steps=5_000_000)
MAX_TABLE_ANSWER = 20_000_000  # values
