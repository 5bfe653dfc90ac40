-- What only a new install creates.  The upgrade finds these objects, and alters them.

-- An existing schema is adopted, and its owner could replace what superusers call.
DO $$
BEGIN
    IF EXISTS (SELECT FROM pg_namespace n JOIN pg_roles r ON r.oid = n.nspowner
               WHERE n.nspname = 'rowlog' AND NOT r.rolsuper) THEN
        RAISE 'schema "rowlog" already exists, and no superuser owns it'
            USING ERRCODE = 'duplicate_schema',
                  HINT = 'Rename or drop it first.';
    END IF;
END $$;

GRANT USAGE ON SCHEMA rowlog TO PUBLIC;

CREATE TYPE rowlog.enum_tg_op AS ENUM ('INSERT', 'UPDATE', 'DELETE', 'TRUNCATE');
COMMENT ON TYPE rowlog.enum_tg_op IS 'the operation column of a dklab_rowlog log';

CREATE UNLOGGED SEQUENCE rowlog.lastval_seq MINVALUE -9223372036854775808 CYCLE;
COMMENT ON SEQUENCE rowlog.lastval_seq IS 'puts lastval() back after a log''s own triggers ran';
