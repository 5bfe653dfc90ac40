-- The usual hstore audit trigger, at its fastest: static SQL, the key known in advance, and
-- neither SECURITY DEFINER nor a SET clause.
CREATE FUNCTION {{table}}_log_row() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    old_row hstore;
    new_row hstore;
    changed hstore;
BEGIN
    IF TG_OP = 'UPDATE' THEN
        old_row := hstore(OLD);
        new_row := hstore(NEW);
        changed := new_row - old_row;
        IF changed <> '' THEN
            INSERT INTO rowlog ({{columns}}, changed_at, pk, old_pk, data_old, data_new)
            VALUES ({{context}}, clock_timestamp(), {{new_key}},
                    CASE WHEN {{key_changed}} THEN {{old_key}} END, old_row - new_row, changed);
        END IF;
    ELSIF TG_OP = 'INSERT' THEN
        INSERT INTO rowlog ({{columns}}, changed_at, pk, data_old, data_new)
        VALUES ({{context}}, clock_timestamp(), {{new_key}}, '', hstore(NEW));
    ELSE
        INSERT INTO rowlog ({{columns}}, changed_at, pk, data_old, data_new)
        VALUES ({{context}}, clock_timestamp(), {{old_key}}, hstore(OLD), '');
    END IF;
    RETURN NULL;
END $$;

CREATE TRIGGER log_row AFTER INSERT OR UPDATE OR DELETE ON {{table}}
    FOR EACH ROW EXECUTE FUNCTION {{table}}_log_row();
