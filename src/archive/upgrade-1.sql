-- Copies format 1 into the tables of format 2. `upgrade.rs` has renamed the old tables, and moves the
-- messages' text afterwards.

INSERT INTO facts SELECT * FROM old_facts WHERE name <> 'forks compared';

INSERT INTO sessions (
    id, agent, native_id, title, title_rank, own_title, tags, renames, project, cwd, repository, remote,
    branch, model, channel, profile, path, kind, parent, relation, archived, deleted, excluded, started,
    updated, input_tokens, output_tokens, cached_tokens, machine, version, revision)
SELECT
    id, agent, native_id, title, title_rank, own_title, tags, renames, project, cwd, repository, remote,
    branch, model, channel, profile, path, kind, parent, relation, archived, deleted, excluded, started,
    updated, input_tokens, output_tokens, cached_tokens, machine, edition, revision
FROM old_sessions;
UPDATE sessions SET kind = 'note' WHERE agent = 'deja';

INSERT INTO messages (
    id, session, position, key, digest, origin, state, role, time, exit_code, status, path, block, start, length)
SELECT
    id, session, position, key, digest, source, standing, role, time, exit_code,
    CASE WHEN exit_code = 0 THEN 1 WHEN exit_code <> 0 THEN 2 END, path, 0, 0, length
FROM old_messages;

INSERT INTO sources (id, agent, path, store, backup, stamp, reader_fingerprint, bookmark, skipped, damage, failure)
SELECT * FROM old_sources;

INSERT INTO shared SELECT session, peer, message <> 0, message, digest, state FROM old_shared;

INSERT INTO tag_changes SELECT * FROM old_tag_changes;
INSERT INTO locations SELECT * FROM old_locations;
INSERT INTO tombstones (agent, native_id, parent, time, is_synced) SELECT * FROM old_tombstones;
INSERT INTO forget_events SELECT * FROM old_verdicts;
INSERT INTO erasures SELECT * FROM old_erasures;
INSERT INTO deja_vu_tombstones SELECT * FROM old_deja_vu_tombstones;
INSERT INTO names SELECT * FROM old_names;
INSERT INTO launches SELECT * FROM old_launches;
INSERT INTO machines (number, id, name, renames, host, is_peer)
SELECT *, number > 0 AND EXISTS (SELECT 1 FROM old_peers) FROM old_machines;
INSERT INTO peers SELECT * FROM old_peers;

-- The numbers of rows that were deleted must not be used again.
DELETE FROM sqlite_sequence WHERE substr(name, 1, 4) <> 'old_';
INSERT INTO sqlite_sequence SELECT substr(name, 5), seq FROM sqlite_sequence;
