version: v2
modules:
  - path: hostprobe/proto
  - path: northbound/proto
lint:
  use: [STANDARD, COMMENT_SERVICE, COMMENT_RPC, COMMENT_MESSAGE]
breaking:
  use: [FILE]
