-- The cheapest audit trigger there is: one static INSERT per statement copies the rows as they
-- are. It compares nothing, converts nothing to text, and keeps no index and hardly any context.
CREATE TABLE history (changed_at timestamptz, transaction_id bigint, operation "char", LIKE {{table}});

CREATE FUNCTION copy_rows() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    stamp timestamptz := statement_timestamp();
    transaction_id bigint := txid_current();
    operation "char" := TG_OP;
BEGIN
    INSERT INTO history SELECT stamp, transaction_id, operation, * FROM changed_rows;
    RETURN NULL;
END $$;

CREATE TRIGGER copy_insert AFTER INSERT ON {{table}} REFERENCING NEW TABLE changed_rows EXECUTE FUNCTION copy_rows();
CREATE TRIGGER copy_update AFTER UPDATE ON {{table}} REFERENCING NEW TABLE changed_rows EXECUTE FUNCTION copy_rows();
CREATE TRIGGER copy_delete AFTER DELETE ON {{table}} REFERENCING OLD TABLE changed_rows EXECUTE FUNCTION copy_rows();
