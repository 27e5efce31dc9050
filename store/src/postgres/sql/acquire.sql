-- Gives worker $1 a new token for each of the logs $3 that no other worker has, and makes those that do not exist.
-- It waits for an append that is under way, and fences any that comes later. $2 is the format.
WITH made AS (
    INSERT INTO troupe_logs (name, format, worker, owner)
    SELECT name, $2, $1, nextval('troupe_tokens')
    FROM unnest($3::text[]) AS wanted (name)
    WHERE (SELECT id FROM troupe_logs l WHERE l.name = wanted.name COLLATE "C") IS NULL
    ORDER BY name
    ON CONFLICT DO NOTHING
    RETURNING name, format, owner, written_by, epoch, len
), free AS MATERIALIZED (
    SELECT id FROM troupe_logs WHERE name = ANY ($3) AND coalesce(worker, $1) = $1 ORDER BY name FOR UPDATE
), taken AS (
    UPDATE troupe_logs SET worker = CASE WHEN format <= $2 THEN $1 END, owner = nextval('troupe_tokens')
    WHERE id = ANY (ARRAY(SELECT id FROM free))
    RETURNING name, format, owner, written_by, epoch, len
)
SELECT * FROM made UNION ALL SELECT * FROM taken
