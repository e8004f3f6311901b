-- Times are milliseconds since 1970. Hashes are 64-bit XXH3. Paths of sources are bytes.

-- Single values, such as the archive's revision.
CREATE TABLE facts (name TEXT PRIMARY KEY, value INTEGER NOT NULL) STRICT, WITHOUT ROWID;

CREATE TABLE sessions (
    id            INTEGER PRIMARY KEY AUTOINCREMENT,
    agent         TEXT NOT NULL,
    native_id     TEXT NOT NULL,
    title         TEXT,
    title_rank    INTEGER NOT NULL DEFAULT 0,  -- 0: taken from the first prompt
    own_title     TEXT,                        -- given in deja
    tags          TEXT,                        -- given in deja, separated by spaces
    renames       INTEGER NOT NULL DEFAULT 0,  -- how often own_title has changed, on any machine
    project       TEXT,
    cwd           TEXT,
    repository    TEXT,
    remote        TEXT,                        -- the repository's origin, as host/path
    branch        TEXT,
    model         TEXT,                        -- the last that it used
    models        TEXT,                        -- those of its requests, a line for each
    channel       TEXT,
    profile       TEXT,
    path          TEXT,                        -- where it was last seen
    kind          TEXT NOT NULL DEFAULT 'chat',
    parent        TEXT,                        -- a native id of the same agent
    relation      TEXT,
    archived      INTEGER NOT NULL DEFAULT 0,
    deleted       INTEGER NOT NULL DEFAULT 0,
    excluded      INTEGER NOT NULL DEFAULT 0,
    started       INTEGER,
    updated       INTEGER,
    input_tokens  INTEGER,
    output_tokens INTEGER,
    cached_tokens INTEGER,
    has_requests  INTEGER NOT NULL DEFAULT 0,  -- if so, the tokens are the sums of its own requests
    length        INTEGER NOT NULL DEFAULT 0,  -- its messages, with context
    message_count INTEGER NOT NULL DEFAULT 0,  -- and without
    tool_calls    INTEGER NOT NULL DEFAULT 0,
    copied_messages INTEGER NOT NULL DEFAULT 0,  -- how many of those two are copies
    copied_calls  INTEGER NOT NULL DEFAULT 0,
    text_bytes    INTEGER NOT NULL DEFAULT 0,
    conversation_bytes INTEGER NOT NULL DEFAULT 0,  -- the size and number of its prompts and replies
    conversation_messages INTEGER NOT NULL DEFAULT 0,
    opening       INTEGER,                     -- hash of the first prompt, shared by runs of one job
    family        INTEGER,                     -- the oldest of the sessions that share messages with it
    machine       INTEGER NOT NULL DEFAULT 0,  -- the one that last read it from its agent
    version       INTEGER NOT NULL DEFAULT 0,  -- grows with each such reading, on any machine
    reader_fingerprint INTEGER,                -- of the last whole reading here, from whichever source
    revision      INTEGER NOT NULL,            -- of its last change
    rewritten     INTEGER NOT NULL DEFAULT 0,  -- revision of its last change other than an append
    UNIQUE (native_id, agent)
) STRICT;
-- It has all that a plain list chooses by.
CREATE INDEX sessions_by_update ON sessions (updated DESC, id, kind, excluded, message_count, opening);
CREATE INDEX sessions_by_revision ON sessions (revision);
CREATE INDEX sessions_by_folder ON sessions (cwd, repository);
CREATE INDEX sessions_by_project ON sessions (project COLLATE NOCASE);
CREATE INDEX sessions_by_machine ON sessions (machine);
CREATE INDEX sessions_by_parent ON sessions (parent) WHERE parent IS NOT NULL;
CREATE INDEX sessions_with_tags ON sessions (tags) WHERE tags IS NOT NULL;
CREATE INDEX sessions_by_family ON sessions (family, revision) WHERE family IS NOT NULL;

CREATE TABLE messages (
    id          INTEGER PRIMARY KEY AUTOINCREMENT,
    session     INTEGER NOT NULL,
    position    INTEGER NOT NULL,  -- from 0, without gaps
    key         INTEGER,           -- 32-bit hash of the agent's id for it
    digest      INTEGER NOT NULL,  -- hash of role, path and text
    origin      INTEGER NOT NULL,  -- the last source that gave it; below 0, machine -1 - origin
    state       INTEGER NOT NULL,  -- 0: active, 1: compacted or rewound, 2: gone from its source
    role        INTEGER NOT NULL,
    time        INTEGER,
    is_copy     INTEGER NOT NULL DEFAULT 0,  -- an older session of its family has it too
    call        INTEGER,           -- 32-bit hash of the call id, on a call and on its results
    status      INTEGER,           -- 1: ok, 2: failed, 3: refused, 4: running
    exit_code   INTEGER,
    file_before INTEGER,           -- in file_contents
    file_after  INTEGER,
    block       INTEGER NOT NULL,  -- its text is `length` bytes from `start` of this block
    start       INTEGER NOT NULL,
    length      INTEGER NOT NULL,
    path        TEXT
) STRICT;
CREATE INDEX messages_in_order ON messages (session, position);
-- Prompts and summaries, by which copies of a session are recognised.
CREATE INDEX prompts_by_time ON messages (time, digest, key) WHERE role IN (0, 3) AND key IS NOT NULL;

-- The text of several messages of one session.
CREATE TABLE blocks (
    id      INTEGER PRIMARY KEY AUTOINCREMENT,
    session INTEGER NOT NULL,
    lane    INTEGER NOT NULL,  -- 0: the conversation and its calls, 1: output, edits and context
    length  INTEGER NOT NULL,  -- of the text, in bytes
    data    BLOB NOT NULL      -- a zstd frame
) STRICT;
CREATE INDEX blocks_by_session ON blocks (session, lane);

-- What files held before or after an edit.
CREATE TABLE file_contents (
    id       INTEGER PRIMARY KEY,
    hash     INTEGER NOT NULL UNIQUE,
    base     INTEGER,  -- the hash of a similar content, which is the dictionary for `data`
    likeness INTEGER,  -- by which one that has no base is found to be one
    length   INTEGER NOT NULL,
    data     BLOB NOT NULL  -- a zstd frame
) STRICT;
CREATE INDEX file_contents_by_likeness ON file_contents (likeness) WHERE likeness IS NOT NULL;

-- Requests to a model. No token is in two columns.
CREATE TABLE requests (
    session        INTEGER NOT NULL,
    key            INTEGER NOT NULL,  -- hash of the agent's id for it
    origin         INTEGER NOT NULL,  -- as for a message
    is_copy        INTEGER NOT NULL DEFAULT 0,
    time           INTEGER,
    model          TEXT,
    input          INTEGER NOT NULL,
    output         INTEGER NOT NULL,
    cache_read     INTEGER NOT NULL,
    cache_write    INTEGER NOT NULL,  -- for five minutes, or for a time that is not stated
    cache_write_1h INTEGER NOT NULL,
    cost           REAL,              -- in US dollars, if the agent recorded it
    PRIMARY KEY (session, key)
) STRICT, WITHOUT ROWID;

-- How many of a session's own messages fall in each quarter of an hour, which no time zone splits.
CREATE TABLE activity (
    session  INTEGER NOT NULL,
    period   INTEGER NOT NULL,  -- time / 900000
    messages INTEGER NOT NULL,
    PRIMARY KEY (session, period)
) STRICT, WITHOUT ROWID;

-- How often a tag was added or removed, on any machine, if it was ever removed. Odd means added.
CREATE TABLE tag_changes (
    session INTEGER NOT NULL,
    tag     TEXT NOT NULL,
    changes INTEGER NOT NULL,
    PRIMARY KEY (session, tag)
) STRICT, WITHOUT ROWID;

-- The files that were read, and how far.
CREATE TABLE sources (
    id       INTEGER PRIMARY KEY AUTOINCREMENT,
    agent    TEXT NOT NULL,
    path     BLOB NOT NULL,
    store    BLOB NOT NULL,
    backup   INTEGER NOT NULL,
    stamp    INTEGER,                     -- null until it has been read to its end
    reader_fingerprint INTEGER,           -- hash of the adapter's version and the settings used
    bookmark TEXT,
    skipped  INTEGER NOT NULL DEFAULT 0,  -- damaged records
    damage   TEXT,                        -- why the first of them was skipped
    failure  TEXT,                        -- why it cannot be read at all
    unknown_types TEXT,                   -- a JSON object: how many records had each unknown type
    UNIQUE (agent, path)
) STRICT;
CREATE INDEX sources_unfinished ON sources (id) WHERE stamp IS NULL;
CREATE INDEX sources_backed_up ON sources (agent) WHERE backup;
CREATE INDEX sources_failed ON sources (id) WHERE failure IS NOT NULL;

-- Which source holds which session, forgotten ones included.
CREATE TABLE locations (
    source    INTEGER NOT NULL,
    native_id TEXT NOT NULL,
    mark      TEXT,
    PRIMARY KEY (source, native_id)
) STRICT, WITHOUT ROWID;
CREATE INDEX locations_by_session ON locations (native_id);

CREATE TABLE tombstones (
    agent     TEXT NOT NULL,
    native_id TEXT NOT NULL,
    parent    TEXT,  -- set for a subagent that went with its parent
    time      INTEGER NOT NULL,
    opening   INTEGER,  -- hash of its first two messages, by which it is known under another id
    opened    INTEGER,  -- and their time
    is_synced INTEGER NOT NULL DEFAULT 0,  -- whether it is there for the sake of a forget event
    PRIMARY KEY (agent, native_id)
) STRICT, WITHOUT ROWID;
CREATE INDEX tombstones_by_opening ON tombstones (opening) WHERE opening IS NOT NULL;
CREATE INDEX tombstones_by_parent ON tombstones (parent) WHERE parent IS NOT NULL;

-- The last forget or unforget of a session that is to hold on every machine.
CREATE TABLE forget_events (
    agent     TEXT NOT NULL,
    native_id TEXT NOT NULL,
    changes   INTEGER NOT NULL,  -- the higher wins; odd means forgotten
    is_unsent INTEGER NOT NULL,  -- made here, and not yet sent anywhere
    revision  INTEGER NOT NULL,
    PRIMARY KEY (agent, native_id)
) STRICT, WITHOUT ROWID;

-- Sessions that were erased, or lost text that must not linger, so that the index can follow.
CREATE TABLE erasures (session INTEGER PRIMARY KEY, revision INTEGER NOT NULL) STRICT;

-- The lines of deja-vu's tombstone files that have been followed.
CREATE TABLE deja_vu_tombstones (
    key  TEXT NOT NULL,     -- agent:id
    file INTEGER NOT NULL,  -- 0: its settings folder, 1: the mirror in its index
    is_borrowed INTEGER NOT NULL,  -- whether our tombstone goes when its lines do
    PRIMARY KEY (key, file)
) STRICT, WITHOUT ROWID;

-- hcom's names, in lower case.
CREATE TABLE names (
    name      TEXT PRIMARY KEY,
    full_name TEXT NOT NULL,  -- with its tag
    agent     TEXT NOT NULL,
    native_id TEXT NOT NULL
) STRICT, WITHOUT ROWID;
CREATE INDEX names_by_session ON names (native_id);

-- The last resume of each session through deja.
CREATE TABLE launches (
    session       INTEGER PRIMARY KEY,
    arguments     TEXT NOT NULL,  -- a JSON array, without credentials
    time          INTEGER NOT NULL,
    pid           INTEGER,
    process_start INTEGER
) STRICT;

-- This machine, which is number 0, and those whose sessions are here.
CREATE TABLE machines (
    number  INTEGER PRIMARY KEY,
    id      TEXT NOT NULL UNIQUE,
    name    TEXT NOT NULL,
    renames INTEGER NOT NULL DEFAULT 0,
    is_peer INTEGER NOT NULL DEFAULT 0,  -- its sessions have come by a sync, which can bring them again
    host    TEXT  -- as the user gave it to `deja sync ssh`
) STRICT;

-- The hubs and machines that this one has exchanged with, and how far.
CREATE TABLE peers (
    number   INTEGER PRIMARY KEY AUTOINCREMENT,
    id       TEXT NOT NULL UNIQUE,
    token    INTEGER,                     -- of the last batch that both sides are known to have
    offered  INTEGER,                     -- of the last batch that was sent
    sent     INTEGER NOT NULL DEFAULT 0,  -- the revision up to which all has been sent
    settings INTEGER                      -- hash of those under which that holds
) STRICT;

-- What a peer is known to have of a session.
CREATE TABLE shared (
    session INTEGER NOT NULL,
    peer    INTEGER NOT NULL,
    part    INTEGER NOT NULL,  -- 0: the session's details, 1: a message, 2: a request
    id      INTEGER NOT NULL,  -- the message's id, or the request's key
    digest  INTEGER NOT NULL,
    flags   INTEGER NOT NULL,  -- what can change about a message
    PRIMARY KEY (session, peer, part, id)
) STRICT, WITHOUT ROWID;

-- The privacy settings that have been taken up. They bind a process that cannot see their file.
CREATE TABLE privacy_rules (
    file    BLOB NOT NULL,
    kind    TEXT NOT NULL,    -- the setting's name
    text    TEXT NOT NULL,    -- in base64: a pattern may be the secret itself, which a search of the disk would find
    is_held INTEGER NOT NULL  -- a pattern that waits for the user's word
) STRICT;

-- The sessions that an exclusion kept from being stored, so that it keeps their subagents out too.
CREATE TABLE left_out (
    agent     TEXT NOT NULL,
    native_id TEXT NOT NULL,
    rule      INTEGER NOT NULL,  -- hash of its text
    PRIMARY KEY (agent, native_id, rule)
) STRICT, WITHOUT ROWID;

-- Whether a rule on projects matched a session's folder before that was masked.
CREATE TABLE folder_verdicts (
    session INTEGER NOT NULL,
    rule    INTEGER NOT NULL,  -- hash of its text
    matches INTEGER NOT NULL,
    PRIMARY KEY (session, rule)
) STRICT, WITHOUT ROWID;
