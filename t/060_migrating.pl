# The ways over from dklab_rowlog and pg_op_log, as docs/migrating.md gives them.
use strict;
use warnings;

use Rowlog::Document;
use Rowlog::Test;
use Test::More;

my $doc = Rowlog::Document->new('docs/migrating.md');
my $node = new_server('main');
$node->start;
my $db = session($node);

# The function stands in for dklab_rowlog's: the script reads only the catalog.
$db->run(<<'SQL');
CREATE SCHEMA hstore;
CREATE EXTENSION hstore SCHEMA hstore;
CREATE SCHEMA rowlog;
CREATE TYPE rowlog.enum_tg_op AS ENUM ('INSERT', 'UPDATE', 'DELETE');
CREATE FUNCTION rowlog.row2hstore(varchar, name, name, varchar[]) RETURNS hstore.hstore RETURN NULL::hstore.hstore;
CREATE TABLE rowlog (
    id bigserial PRIMARY KEY, stamp timestamptz NOT NULL DEFAULT now(), author bigint, rel regclass NOT NULL,
    data_old hstore.hstore NOT NULL, data_new hstore.hstore NOT NULL, operation rowlog.enum_tg_op NOT NULL, pk bigint);
CREATE TABLE second (LIKE rowlog INCLUDING ALL);
CREATE FUNCTION rowlog.t_rowlog_aiud() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO public.rowlog (rel, data_old, data_new, operation, pk)
    VALUES (TG_RELID, '', 'a=>before', TG_OP::rowlog.enum_tg_op, NEW.id);
    RETURN NULL;
END $$;

CREATE SCHEMA app;
CREATE TABLE orders (id bigint PRIMARY KEY, a text, b text, c text, modified_by bigint);
CREATE TABLE app.coded (code text PRIMARY KEY, id bigint, "größe, it's" text);
CREATE TABLE silent (LIKE orders);
CREATE TABLE parts (LIKE orders) PARTITION BY LIST (id);
CREATE TABLE parts_1 PARTITION OF parts FOR VALUES IN (1);
CREATE TABLE parts_2 PARTITION OF parts FOR VALUES IN (2);

CREATE TRIGGER t_rowlog AFTER INSERT OR DELETE OR UPDATE ON orders FOR EACH ROW
    EXECUTE PROCEDURE rowlog.t_rowlog_aiud('diff=>a', 'diff=>c', 'rowlog=>public.rowlog');
CREATE TRIGGER blame AFTER UPDATE OF b ON orders FOR EACH ROW WHEN (NEW.b <> 'quiet')
    EXECUTE PROCEDURE rowlog.t_rowlog_aiud('always=>a, author=>c', 'author=>modified_by', 'pk=>id', 'rowlog=>second');
CREATE TRIGGER t_rowlog AFTER INSERT ON app.coded FOR EACH ROW
    EXECUTE PROCEDURE rowlog.t_rowlog_aiud('diff=>"größe, it''s"', 'diff=>gone', 'rowlog=>rowlog');
CREATE TRIGGER t_rowlog AFTER INSERT ON silent FOR EACH ROW EXECUTE PROCEDURE rowlog.t_rowlog_aiud();
CREATE TRIGGER t_rowlog AFTER INSERT ON parts FOR EACH ROW
    EXECUTE PROCEDURE rowlog.t_rowlog_aiud('always=>a', 'always=>b', 'pk=>""');
COMMENT ON TRIGGER blame ON orders IS 'who did it';
ALTER TABLE orders ENABLE ALWAYS TRIGGER blame;
ALTER TABLE parts_2 DISABLE TRIGGER t_rowlog;
INSERT INTO orders (id) VALUES (1), (2);
SQL

my $triggers = q{SELECT split_part(pg_get_triggerdef(oid), 'EXECUTE', 1), tgenabled, obj_description(oid)
                 FROM pg_trigger WHERE tgname <> 't_rowlog_replica' AND tgrelid::regclass::text NOT IN ('silent', 'rowlog.journal') ORDER BY 1};
my @before = map { $db->run($_) } $triggers, 'TABLE rowlog';
my @command = ('sh', '-c', $doc->take('From dklab_rowlog', 'sh') =~ s/DATABASE/postgres/r);

$db->run('CREATE TABLE rowlog.mine ()');
$node->command_checks_all(\@command, 3, [], [qr/cannot drop schema/], 'the script stops at what is not its own');
is($db->run(q{SELECT to_regtype('rowlog.mine'), count(*) FROM pg_extension WHERE extname = 'rowlog'}),
	'rowlog.mine|0', 'and changes nothing');
$db->run('DROP TABLE rowlog.mine');

$node->command_checks_all(\@command, 0, [], [qr/dropped trigger t_rowlog on silent/], 'the script runs');
is_deeply([ map { $db->run($_) } $triggers, 'TABLE rowlog' ], \@before, 'triggers and entries are kept');
$node->command_checks_all(\@command, 3, [], [qr/not installed/], 'it runs only once');

$db->run(<<'SQL');
UPDATE orders SET a = 'a', b = 'b', modified_by = 7 WHERE id = 1;
UPDATE orders SET b = 'quiet';
INSERT INTO app.coded VALUES ('x', 5, 'big');
INSERT INTO silent VALUES (1, 'a');
INSERT INTO parts VALUES (1, 'a'), (2, 'a');
SQL
is( $db->run('SELECT rel, operation, pk, author, data_new FROM (TABLE rowlog UNION ALL TABLE second) e WHERE id > 2 ORDER BY id') . "\n",
	<<'ROWS', 'the triggers log what they did before');
orders|UPDATE|1|7|"a"=>"a"
orders|UPDATE|1||"a"=>"a"
app.coded|INSERT|5||"größe, it's"=>"big"
parts|INSERT|||"a"=>"a", "b"=>NULL
ROWS

$doc->run($node, 'From dklab_rowlog');
my $time = $db->run('SELECT now()');
$db->run('DELETE FROM orders');
is($db->run(q{SELECT string_agg(action, '') FROM data_op_log WHERE table_name = 'orders' AND data_id = '1'}),
	'IUD', 'the full log has old and new entries');
is($db->run("SELECT b FROM rowlog.as_of(NULL::orders, '$time', 1)"), 'quiet', 'and as_of works');

# Any small extension can stand in for pg_op_log, given its name and objects.
$node->safe_psql('postgres', 'CREATE DATABASE op');
$db = session($node, db => 'op');
$db->run(<<'SQL');
CREATE EXTENSION tcn;
UPDATE pg_extension SET extname = 'op_log' WHERE extname = 'tcn';
CREATE TABLE data_op_log (id bigserial PRIMARY KEY, action text);
ALTER EXTENSION op_log ADD TABLE data_op_log;
ALTER EXTENSION op_log ADD SEQUENCE data_op_log_id_seq;
INSERT INTO data_op_log (action) VALUES ('I');
CREATE TABLE users (id integer PRIMARY KEY, deleted boolean, metadata jsonb, tags text[]);
INSERT INTO users VALUES (1, false, '{}', '{}');
CREATE TRIGGER op_log_trigger_update AFTER UPDATE ON users FOR EACH ROW EXECUTE FUNCTION triggered_change_notification();
SQL
$doc->run($node, 'From pg_op_log', db => 'op');
$db->run(q{UPDATE users SET deleted = true, tags = '{vip}'});
is($db->run(q{SELECT old.action, new.action, json_diff #> '{tags,newItems}' FROM data_op_log_before old, data_op_log new}),
	'I|U|["vip"]', "pg_op_log's entries stay beside the new ones");

$doc->all_run_ok;
done_testing();
