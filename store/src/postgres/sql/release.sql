-- Frees each of the logs $1 that still has the token in $2. One that was never written leaves nothing behind.
WITH given AS (
    SELECT * FROM unnest($1::text[], $2::bigint[]) AS given (name, owner)
), unused AS (
    DELETE FROM troupe_logs l USING given g
    WHERE l.name = ANY (ARRAY[g.name COLLATE "C"]) AND l.owner = g.owner AND (l.epoch, l.len) = (1, 0)
), freed AS (
    UPDATE troupe_logs l SET worker = NULL, owner = -1 FROM given g
    WHERE l.name = ANY (ARRAY[g.name COLLATE "C"]) AND l.owner = g.owner AND (l.epoch, l.len) <> (1, 0)
    RETURNING l.id, l.wants
)
SELECT pg_notify('troupe', 'work') FROM freed WHERE wants IS NOT NULL
UNION ALL
-- Their senders will now do it themselves.
SELECT pg_notify('troupe', 'answer ' || id) FROM troupe_letters
WHERE log = ANY (ARRAY(SELECT id FROM freed)) AND answer IS NULL
