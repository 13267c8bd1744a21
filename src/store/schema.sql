-- The journal of one run. A change that an older stoker would misread needs a new kJournalVersion.
-- Times of day are UTC. `move` is one of the names in docs/search.md.

-- What the run is about: the op, its dims and its traced graph.
CREATE TABLE facts (
  name  TEXT PRIMARY KEY,
  value TEXT NOT NULL
);

-- Each `stoker optimize` that has worked on the run. Only reports read this.
CREATE TABLE commands (
  id       INTEGER PRIMARY KEY,
  device   TEXT NOT NULL,             -- its name, for the user
  measured INTEGER NOT NULL,          -- false where times are the emulator's estimates
  floor_us REAL NOT NULL,
  output   TEXT NOT NULL,
  ending   TEXT NOT NULL DEFAULT '',  -- a name in docs/search.md; empty while it runs, or if it was killed
  ended    TEXT,
  created  TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ'))
);

-- Kernel files whose knobs the search may set.
CREATE TABLE designs (
  id      INTEGER PRIMARY KEY,
  origin  TEXT NOT NULL,
  move    TEXT NOT NULL,
  parent  INTEGER REFERENCES candidates,  -- what the model was shown
  idea    TEXT NOT NULL,                  -- the model's own summary
  text    TEXT NOT NULL,
  created TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ'))
);

-- A design with a value for each knob, as judged on one kind of device. Where a run has had several cards, its
-- times here and in `champions` are scaled to the first one, through the incumbent's time on each.
CREATE TABLE candidates (
  id          INTEGER PRIMARY KEY,
  design      INTEGER NOT NULL REFERENCES designs,
  knobs       TEXT NOT NULL,                  -- a JSON object
  move        TEXT NOT NULL,
  parent      INTEGER REFERENCES candidates,
  device      TEXT NOT NULL,                  -- the kind
  card        TEXT NOT NULL DEFAULT '',       -- the UUID of the GPU that screened it; empty if none did
  fingerprint TEXT NOT NULL,                  -- of the binary and its launches; empty if it did not compile
  twin        INTEGER REFERENCES candidates,  -- an earlier one with that fingerprint, whose result it shares
  failure     TEXT NOT NULL,                  -- the reason; empty while nothing has refuted it
  detail      TEXT NOT NULL,
  time_us     REAL NOT NULL,                  -- the latest timing; 0 if it failed
  created     TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ'))
);

-- Full checks. A candidate with no row here has only been screened.
CREATE TABLE checks (
  id        INTEGER PRIMARY KEY,
  candidate INTEGER NOT NULL REFERENCES candidates,
  judge     TEXT NOT NULL,  -- 'device' or 'emulator'
  seed      TEXT NOT NULL,  -- in decimal: it may not fit SQLite's signed integers
  outcome   TEXT NOT NULL,  -- 'pass', 'fail' or 'unknown'
  detail    TEXT NOT NULL,
  created   TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ'))
);

-- Each kernel that was written to the output file, in order.
CREATE TABLE champions (
  id        INTEGER PRIMARY KEY,
  candidate INTEGER NOT NULL REFERENCES candidates,
  time_us   REAL NOT NULL,
  card      TEXT NOT NULL DEFAULT '',  -- the UUID of the GPU that timed it; empty for the emulator
  created   TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ'))
);

-- What models were asked, stored before it is sent.
CREATE TABLE requests (
  id          INTEGER PRIMARY KEY,
  model       TEXT NOT NULL,
  batched     INTEGER NOT NULL,               -- whether it went into a file, and not to a server
  lineage     INTEGER NOT NULL,
  move        TEXT NOT NULL,
  parent      INTEGER REFERENCES candidates,  -- what it is to improve on
  mends       INTEGER REFERENCES requests,    -- the one whose reply it is to repair
  best_us     REAL NOT NULL,                  -- the run's best time then; 0 if there was none
  kernel      TEXT NOT NULL,                  -- the text that edits apply to
  prompt      TEXT NOT NULL,                  -- without the part that all requests share
  held_tokens INTEGER NOT NULL,               -- what it counts against the limits while it has no reply
  held_cost   REAL NOT NULL,
  failure     TEXT NOT NULL DEFAULT '',       -- why no reply came
  created     TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ'))
);

-- Their answers, stored before they are read.
CREATE TABLE replies (
  request       INTEGER PRIMARY KEY REFERENCES requests,
  text          TEXT NOT NULL,
  cut_off       INTEGER NOT NULL,
  input_tokens  INTEGER NOT NULL,            -- cached ones included
  cached_tokens INTEGER NOT NULL,
  output_tokens INTEGER NOT NULL,
  counted       INTEGER NOT NULL,            -- whether the server gave those numbers; else they are estimates
  cost          REAL NOT NULL,               -- at the user's prices; 0 with none
  design        INTEGER REFERENCES designs,  -- the kernel taken from it
  fate          TEXT NOT NULL DEFAULT '',    -- a name in docs/models.md; empty until it has been judged
  problem       TEXT NOT NULL DEFAULT '',    -- why it gave no design
  accepted      INTEGER NOT NULL DEFAULT 0,  -- by its lineage
  gain          REAL NOT NULL DEFAULT 0,     -- ln(the best time of all earlier designs / its own), if above 0
  created       TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ'))
);

-- Where the chains stood at the latest checkpoint.
CREATE TABLE chains (
  id          INTEGER PRIMARY KEY,
  candidate   INTEGER NOT NULL REFERENCES candidates,
  temperature REAL NOT NULL,
  best_us     REAL NOT NULL,    -- since its restart
  stale       INTEGER NOT NULL  -- new candidates since then
);

-- Steps of the chains up to the latest checkpoint, those to known candidates included.
CREATE TABLE moves (
  move     TEXT PRIMARY KEY,
  proposed INTEGER NOT NULL,
  accepted INTEGER NOT NULL
);
