-- The pages of log $1, in epoch $2, that hold the offsets from $3 up to $4. It stops once it has $5 bytes.
WITH log AS (
    SELECT id FROM troupe_logs WHERE name = $1
), last AS (
    SELECT min(until) AS until FROM troupe_pages WHERE log = (SELECT id FROM log) AND epoch = $2 AND until >= $4
), first AS (
    SELECT until, bytes FROM troupe_pages
    WHERE log = (SELECT id FROM log) AND epoch = $2 AND until > $3 AND until <= coalesce((SELECT until FROM last), $4)
    ORDER BY until
    LIMIT 1024
)
SELECT until, bytes
FROM (SELECT *, sum(length(bytes)) OVER (ORDER BY until) - length(bytes) AS before FROM first) sized
WHERE before <= $5
ORDER BY until
