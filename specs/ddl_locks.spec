# DDL waits for no table that it would not wait for if nothing were logged.

setup
{
    SET client_min_messages = warning;
    CREATE SCHEMA ddl_locks;
    SET search_path = ddl_locks, public;
    CREATE TABLE a (id int PRIMARY KEY, v int);
    CREATE TABLE b (id int PRIMARY KEY, v int);
    CREATE TABLE p (id int PRIMARY KEY, v int) PARTITION BY LIST (id);
    CREATE TABLE p1 PARTITION OF p FOR VALUES IN (1);
    CREATE TABLE p2 PARTITION OF p FOR VALUES IN (2);
    CREATE TABLE p3 (LIKE p);
    DO $$ BEGIN PERFORM rowlog.enable('a', 'mask=>v'), rowlog.enable('b'), rowlog.enable('p'); END $$;
    CREATE TABLE mark AS SELECT clock_timestamp() AS at;
    CREATE FUNCTION past() RETURNS text LANGUAGE plpgsql AS $$
    BEGIN
        RETURN (SELECT count(*) FROM rowlog.as_of(NULL::p, (SELECT at FROM mark)));
    EXCEPTION WHEN object_not_in_prerequisite_state THEN
        RETURN 'refused';
    END $$;
}

teardown { DROP SCHEMA ddl_locks CASCADE; }

session one
setup           { SET search_path = ddl_locks, public; }
step begin      { BEGIN; }
step alter_p1   { ALTER TABLE p1 ALTER v SET DEFAULT 1; }
step disable_p1 { ALTER TABLE p1 DISABLE TRIGGER t_rowlog; }
step enable_p1  { ALTER TABLE p1 ENABLE TRIGGER t_rowlog; }
step write_p    { INSERT INTO p VALUES (2, 0); }
step alter_a    { ALTER TABLE a ADD w int; }
step write_a    { INSERT INTO a VALUES (1, 0); }
step lock_log   { LOCK rowlog; }
step enable_q   { CREATE TABLE q (id int); DO $$ BEGIN PERFORM rowlog.enable('q'); END $$; }
step write_q    { INSERT INTO q VALUES (1); }
step commit     { COMMIT; }

session two
setup           { SET search_path = ddl_locks, public; }
step alter_p2   { ALTER TABLE p2 ALTER v SET DEFAULT 2; }
step disable_p2 { ALTER TABLE p2 DISABLE TRIGGER t_rowlog; }
step write_p2   { INSERT INTO p2 VALUES (2, 0); }
step enable_p2  { ALTER TABLE p2 ENABLE TRIGGER t_rowlog; }
step attach_p3  { ALTER TABLE p ATTACH PARTITION p3 FOR VALUES IN (3); }
step alter_log  { ALTER TABLE rowlog ADD extra int; ALTER TABLE rowlog RENAME extra TO more; }
step rename_log { ALTER TABLE rowlog RENAME TO trail; }
step revoke     { REVOKE ALL ON rowlog FROM PUBLIC; }
step alter_b    { ALTER TABLE b ADD w int; ALTER TABLE b RENAME v TO x; ALTER TABLE b DROP w; ALTER TABLE b RENAME TO c; }
step drop_a     { DROP TABLE a; }
step status     { SELECT rel, logged, warnings FROM rowlog.status WHERE rel::text IN ('a', 'p') ORDER BY rel::text; }
step mark       { UPDATE mark SET at = clock_timestamp(); }
step past       { SELECT past(); }

# Two partitions of one table.
permutation begin alter_p1 alter_p2 attach_p3 write_p commit past
permutation begin disable_p1 disable_p2 enable_p2 enable_p1 commit past

# The first partition's gap ends, as far as its transaction can see, while the second has one.
permutation disable_p1 begin enable_p1 mark disable_p2 write_p2 enable_p2 commit past

# A table and its log, either way round.
permutation begin alter_a alter_log revoke status write_a commit
permutation begin alter_a rename_log write_a commit
permutation begin lock_log alter_b alter_p2 attach_p3 status drop_a commit

# But a log is not renamed behind the back of a trigger that is being created.
permutation begin enable_q rename_log commit status write_q
