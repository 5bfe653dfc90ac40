# A connection that has already written follows what another does to the table and the log.

setup {
    CREATE SCHEMA open_connection;
    SET search_path = open_connection, public;
    SET client_min_messages = warning;
    CREATE TABLE t (id serial PRIMARY KEY, a text DEFAULT 'a', b text DEFAULT 'b');
    DO $$ BEGIN PERFORM rowlog.enable('t', 'diff=>a', 'mask=>b'); END $$;
}
teardown { DROP SCHEMA open_connection CASCADE; }

session writer
setup           { SET search_path = open_connection, public; }
step begin      { BEGIN; }
step write      { INSERT INTO t DEFAULT VALUES; }
step savepoint  { SAVEPOINT s; }
step undo       { ROLLBACK TO s; }
step commit     { COMMIT; }
step entries    { SELECT id, pk, data_new, op_note FROM rowlog ORDER BY id; }

session admin
setup           { SET search_path = open_connection, public; SET client_min_messages = error; }
step a_begin    { BEGIN; }
step a_commit   { COMMIT; }
step a_rollback { ROLLBACK; }
step rename     { ALTER TABLE t RENAME a TO x; ALTER TABLE t RENAME b TO y; }
step drop       { ALTER TABLE t DROP a; }
step options    { DO $$ BEGIN PERFORM rowlog.enable('t', 'diff=>id'); END $$; }
step forbid     { ALTER TABLE rowlog ADD CONSTRAINT never CHECK (false) NOT VALID; }
step allow      { ALTER TABLE rowlog DROP CONSTRAINT never; }
step index      { CREATE UNIQUE INDEX CONCURRENTLY one_each ON rowlog (rel); }
step restart    { ALTER SEQUENCE rowlog_id_seq RESTART 100 INCREMENT 10; }
step empty      { TRUNCATE rowlog; }
step trigger    {
    CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS
        $$ BEGIN NEW.op_note := 'from the trigger'; RETURN NEW; END $$;
    CREATE TRIGGER note BEFORE INSERT ON rowlog FOR EACH ROW EXECUTE FUNCTION note();
}
step move_log   { ALTER TABLE rowlog RENAME TO moved; }
step moved      { SELECT id, pk, data_new FROM moved ORDER BY id; }

permutation write rename write entries
permutation write drop write options write entries
permutation write forbid write allow write entries
permutation write index write entries
permutation write restart write trigger write entries

# The writer waits for DDL on the log, and then obeys it.
permutation write a_begin forbid write a_commit entries
permutation write a_begin forbid write a_rollback entries
permutation write a_begin empty write a_commit entries
permutation write a_begin move_log write a_commit moved
permutation a_begin move_log write a_commit moved

# DDL waits for the writer, but not past a savepoint's rollback.
permutation begin write forbid commit write entries
permutation begin savepoint write trigger undo write commit entries
