CREATE OR REPLACE FUNCTION rowlog.argument(key text, value text) RETURNS text IMMUTABLE
    RETURN key || '=>' || CASE WHEN value ~ '^[A-Za-z0-9_.:*]+$' AND lower(value) <> 'null' THEN value
                               ELSE '"' || regexp_replace(value, '["\\]', '\\\&', 'g') || '"' END;
COMMENT ON FUNCTION rowlog.argument IS 'one trigger argument, with its value quoted as needed';
