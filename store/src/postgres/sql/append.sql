-- Many logs' appends as one statement, so that a worker that freezes holds no lock. It returns the places of those
-- that were written. $1 is the worker, and $2 the format.
WITH appends AS (
    SELECT * FROM unnest(
        $3::text[], $4::bigint[], $5::bigint[], $6::bigint[], $7::bigint[], $8::bigint[],
        $9::bytea[], $10::text[], $11::bytea[], $12::bigint[]
    ) WITH ORDINALITY AS a (name, owner, epoch, len, new_epoch, new_len, label, wants, checkpoint, answers, place)
), letters AS MATERIALIZED (
    -- Locked, so that no sender can take one back from here on.
    SELECT l.id, a.place, a.answer
    FROM unnest($16::bigint[], $17::bigint[], $18::bytea[]) AS a (place, id, answer)
    JOIN troupe_letters l ON l.id = ANY (ARRAY[a.id])
    WHERE l.answer IS NULL
    FOR UPDATE OF l
), written AS (
    UPDATE troupe_logs l
    SET epoch = a.new_epoch, len = a.new_len, written_by = a.owner, not_before = NULL, format = $2,
        label = coalesce(a.label, CASE WHEN a.new_epoch = a.epoch THEN l.label ELSE '' END),
        wants = CASE WHEN a.label IS NULL AND a.new_epoch = a.epoch THEN l.wants ELSE a.wants END
    FROM appends a
    WHERE l.name = ANY (ARRAY[a.name COLLATE "C"])
        AND (l.worker, l.owner, l.epoch, l.len) IS NOT DISTINCT FROM ($1, a.owner, a.epoch, a.len)
        AND (a.answers = 0 OR a.answers = (SELECT count(*) FROM letters WHERE place = a.place))
    RETURNING l.id, l.epoch, a.place, a.checkpoint, a.new_epoch <> a.epoch AS replaced
), old_pages AS (
    DELETE FROM troupe_pages WHERE log = ANY (ARRAY(SELECT id FROM written WHERE replaced))
), new_pages AS (
    INSERT INTO troupe_pages
    SELECT w.id, w.epoch, p.until, p.bytes
    FROM unnest($13::bigint[], $14::bigint[], $15::bytea[]) AS p (place, until, bytes) JOIN written w USING (place)
), old_checkpoints AS (
    DELETE FROM troupe_checkpoints WHERE log = ANY (ARRAY(SELECT id FROM written WHERE replaced AND checkpoint IS NULL))
), new_checkpoints AS (
    INSERT INTO troupe_checkpoints SELECT id, epoch, checkpoint FROM written WHERE checkpoint IS NOT NULL
    ON CONFLICT (log) DO UPDATE SET epoch = excluded.epoch, bytes = excluded.bytes
), answered AS (
    UPDATE troupe_letters l SET answer = a.answer, request = ''
    FROM letters a JOIN written USING (place)
    WHERE l.id = ANY (ARRAY[a.id])
    RETURNING pg_notify('troupe', 'answer ' || l.id)
)
SELECT place FROM written
