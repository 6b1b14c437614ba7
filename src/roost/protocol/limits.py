"""What one caller may ask of the server. A caller is one user on one node, and none can use up another's share."""

MAX_LINE_BYTES = 256 * 2**20  # A submission as it is sent, or one message from a worker.
MAX_REQUEST_BYTES = 4 * 2**20  # Any other request.
MAX_BRACKETS = 12_000_000  # Opening brackets and braces in one request or message.
MAX_JSON_NESTING = 32  # Levels of free-form data that the server passes on to a node.
MAX_UNFINISHED_BYTES = 512 * 2**20  # All that a caller has sent of requests that are not complete yet.
MAX_UNREAD_BYTES = 512 * 2**20  # Messages that a worker has not read. Past this, it must connect again.
MAX_ROW_STEPS = 2_000_000  # Steps for all the columns of one row of a listing. The rest of the row is `error`.

MAX_IDLE_CONNECTIONS = 1_024  # A caller's connections between requests. The one that has been idle longest is closed.
MAX_LASTING_REQUESTS = 4_096  # A caller's requests that wait for a job, attach to one, or have rows still to be read.
MAX_REQUESTS_PER_SECOND = 5_000  # A caller's requests in a second, after a burst of twice that. More are delayed.
MAX_STRANGERS = 2_048  # TCP connections that have shown no credential. The oldest of the busiest address is closed.
MAX_STRANGER_S = 15  # How long a TCP connection may take to show a credential.
