-- A worker is alive while its row exists. Any worker deletes the rows that have expired.
CREATE TABLE troupe_workers (
    id bigint PRIMARY KEY,
    expires timestamptz NOT NULL,
    -- How long a renewal lasts, and when the server that took the last one had started.
    lasts interval NOT NULL,
    server timestamptz NOT NULL,
    -- The leads whose teams it claims.
    kinds text[] NOT NULL DEFAULT '{}'
);

-- Owners' tokens and workers' ids.
CREATE SEQUENCE troupe_tokens;

-- An append changes no indexed column, and the spare room lets it stay on its page.
CREATE TABLE troupe_logs (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name text COLLATE "C" NOT NULL UNIQUE,
    format integer NOT NULL,
    epoch bigint NOT NULL DEFAULT 1,
    len bigint NOT NULL DEFAULT 0,
    worker bigint REFERENCES troupe_workers ON DELETE SET NULL,
    owner bigint NOT NULL,
    -- The owner that made the last append.
    written_by bigint NOT NULL DEFAULT 0,
    -- The kind of worker that it needs, while it has work.
    wants text,
    -- After a claim that led to no append, it is left alone until then.
    not_before timestamptz,
    label bytea NOT NULL DEFAULT ''
) WITH (fillfactor = 50);
CREATE INDEX troupe_logs_held ON troupe_logs (worker) WHERE worker IS NOT NULL;
CREATE INDEX troupe_logs_wanting ON troupe_logs (wants) WHERE wants IS NOT NULL AND worker IS NULL;

CREATE TABLE troupe_pages (
    log bigint NOT NULL,
    epoch bigint NOT NULL,
    -- The offset after the page's last record.
    until bigint NOT NULL,
    bytes bytea NOT NULL,
    PRIMARY KEY (log, epoch, until)
);

CREATE TABLE troupe_checkpoints (
    log bigint PRIMARY KEY,
    epoch bigint NOT NULL,
    bytes bytea NOT NULL
);

-- These arrive compressed.
ALTER TABLE troupe_pages ALTER bytes SET STORAGE EXTERNAL;
ALTER TABLE troupe_checkpoints ALTER bytes SET STORAGE EXTERNAL;

-- A letter is deleted by its sender, who either finds an answer in it or has thereby taken it back.
CREATE TABLE troupe_letters (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    log bigint NOT NULL,
    sent timestamptz NOT NULL DEFAULT now(),
    request bytea NOT NULL,
    answer bytea
);
CREATE INDEX troupe_letters_waiting ON troupe_letters (log, id) WHERE answer IS NULL;
