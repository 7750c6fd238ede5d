"""The protocol's codes as plain integers, since MyHDL cannot convert an `IntEnum`."""

from bnn.pack.spec import Reply, Request, Status

SAMPLE = int(Request.SAMPLE)
LOAD = int(Request.LOAD)
CLEAR = int(Request.CLEAR)

SCORES_REPLY = int(Reply.SCORES)
ERROR_REPLY = int(Reply.ERROR)
DONE_REPLY = int(Reply.DONE)

SCORED = int(Status.SCORED)
DONE = int(Status.DONE)
WRONG_LENGTH = int(Status.WRONG_LENGTH)
NO_NETWORK = int(Status.NO_NETWORK)
BAD_IMAGE = int(Status.BAD_IMAGE)
FOREIGN_IMAGE = int(Status.FOREIGN_IMAGE)
UNKNOWN_REQUEST = int(Status.UNKNOWN_REQUEST)
