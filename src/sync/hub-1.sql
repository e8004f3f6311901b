-- One row. Whoever adds a batch updates it last of all, and so holds its lock until the commit.
-- Batches therefore become visible in the order of their numbers, and a reader never skips one.
CREATE TABLE deja.hub (
    id         bigint NOT NULL,
    format     integer NOT NULL,
    last_batch bigint NOT NULL DEFAULT 0
);

CREATE TABLE deja.batches (
    number bigint PRIMARY KEY,
    token  bigint NOT NULL UNIQUE,  -- random: a machine whose last token is missing starts over
    bytes  bigint NOT NULL
);

-- Each is a line of deja's export format, with all of a session's messages or those that were new.
CREATE TABLE deja.records (
    id      bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    token   bigint NOT NULL,  -- of its batch
    session text NOT NULL,    -- agent:id
    spawner text,             -- the session whose subagent it is
    record  text NOT NULL
);
CREATE INDEX ON deja.records (token);
CREATE INDEX ON deja.records (session);
CREATE INDEX ON deja.records (spawner) WHERE spawner IS NOT NULL;

-- The last forget or unforget of each session.
CREATE TABLE deja.verdicts (
    session text PRIMARY KEY,
    number  bigint NOT NULL,  -- odd means forgotten
    batch   bigint NOT NULL
);
CREATE INDEX ON deja.verdicts (batch);
