-- The same entries from transition tables. OFFSET 0 has the context computed once per statement,
-- and each hstore once per row. Rows are paired by key, so an UPDATE of the key would be lost.
CREATE FUNCTION {{table}}_log_statement() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF TG_OP = 'UPDATE' THEN
        INSERT INTO rowlog ({{columns}}, changed_at, pk, data_old, data_new)
        SELECT context.*, clock_timestamp(), pk, old_row - new_row, new_row - old_row
        FROM (SELECT {{context}} OFFSET 0) context,
             (SELECT {{new_key}} AS pk, hstore(o) AS old_row, hstore(n) AS new_row
              FROM old_rows o JOIN new_rows n USING ({{key}}) OFFSET 0) pairs
        WHERE old_row <> new_row;
    ELSIF TG_OP = 'INSERT' THEN
        INSERT INTO rowlog ({{columns}}, changed_at, pk, data_old, data_new)
        SELECT context.*, clock_timestamp(), {{new_key}}, '', hstore(n)
        FROM (SELECT {{context}} OFFSET 0) context, new_rows n;
    ELSIF TG_OP = 'DELETE' THEN
        INSERT INTO rowlog ({{columns}}, changed_at, pk, data_old, data_new)
        SELECT context.*, clock_timestamp(), {{old_key}}, hstore(o), ''
        FROM (SELECT {{context}} OFFSET 0) context, old_rows o;
    ELSE
        INSERT INTO rowlog ({{columns}}, changed_at, pk, data_old, data_new)
        SELECT context.*, clock_timestamp(), {{old_key}}, hstore(o), ''
        FROM (SELECT {{context}} OFFSET 0) context, {{table}} o;
    END IF;
    RETURN NULL;
END $$;

CREATE TRIGGER log_insert AFTER INSERT ON {{table}} REFERENCING NEW TABLE new_rows
    EXECUTE FUNCTION {{table}}_log_statement();
CREATE TRIGGER log_update AFTER UPDATE ON {{table}} REFERENCING OLD TABLE old_rows NEW TABLE new_rows
    EXECUTE FUNCTION {{table}}_log_statement();
CREATE TRIGGER log_delete AFTER DELETE ON {{table}} REFERENCING OLD TABLE old_rows
    EXECUTE FUNCTION {{table}}_log_statement();
CREATE TRIGGER log_truncate BEFORE TRUNCATE ON {{table}}
    EXECUTE FUNCTION {{table}}_log_statement();
