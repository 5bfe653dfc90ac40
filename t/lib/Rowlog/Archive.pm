# A database with a past, and the answers that must survive a restore or an upgrade.
package Rowlog::Archive;

use strict;
use warnings;

use Exporter 'import';
use Rowlog::Test;
use Test::More;

our @EXPORT = qw(fill_archive answers answers_ok logging_goes_on_ok);

# Each line is a transaction, followed by a time to go back to.
my $past = <<'SQL';
INSERT INTO shop.users VALUES (1, 'a', 'secret', '{"n": 1}'), (2, 'b', 'secret', NULL), (3, 'c', NULL, '[]')
SELECT rowlog.set_context('editor', op_note => 'why'); UPDATE shop.users SET name = 'a2', doc = '{"n": 2}' WHERE id = 1
INSERT INTO shop.orders VALUES (1, 1, 10), (2, 2, 20), (2, 3, 30); INSERT INTO gone VALUES (1, 'gone')
SELECT rowlog.skip('shop.orders', 'backfill'); UPDATE shop.orders SET total = total + 1
ALTER TABLE shop.users RENAME name TO nick; ALTER TABLE shop.users RENAME password TO "Pass word"
UPDATE shop.users SET nick = 'a3', "Pass word" = 'secret2' WHERE id = 1; UPDATE shop.users SET id = 4 WHERE id = 2
ALTER TABLE shop.users RENAME TO people; ALTER TABLE shop.people ADD age integer
UPDATE shop.people SET age = 30; UPDATE shop.orders SET region = 2 WHERE id = 1
DROP TABLE gone
SELECT rowlog.erase('shop.people', 3, '{nick}')
TRUNCATE shop.orders_2; INSERT INTO shop.orders VALUES (1, 5, 50)
DELETE FROM shop.people WHERE id = 4; INSERT INTO plain VALUES (1, 'x')
SQL

# Everything belongs to the role app, which is no superuser.  Returns the times.
sub fill_archive
{
	my ($node) = @_;
	$node->safe_psql('postgres', 'CREATE ROLE app LOGIN; CREATE DATABASE shop OWNER app');
	$node->safe_psql('shop', 'CREATE EXTENSION rowlog CASCADE');

	my $app = session($node, db => 'shop', user => 'app');
	$app->run(<<'SQL');
CREATE SCHEMA shop;
SELECT rowlog.create_log();
CREATE TABLE shop.users (dropped integer, id integer PRIMARY KEY, name text, password text, doc jsonb);
ALTER TABLE shop.users DROP dropped;
CREATE TABLE shop.orders (region integer, id integer, total numeric, PRIMARY KEY (region, id))
    PARTITION BY LIST (region);
CREATE TABLE shop.orders_1 PARTITION OF shop.orders FOR VALUES IN (1);
CREATE TABLE shop.orders_2 PARTITION OF shop.orders FOR VALUES IN (2);
CREATE TABLE gone (id integer PRIMARY KEY, v text);
CREATE TABLE plain (id integer PRIMARY KEY, v text);
SELECT rowlog.enable('shop.users', 'rowlog=>public.rowlog', 'mask=>password', 'json=>doc:object');
SELECT rowlog.enable('shop.orders', 'rowlog=>public.rowlog');
SELECT rowlog.enable('gone');
CREATE TRIGGER t AFTER INSERT OR UPDATE ON plain FOR EACH ROW EXECUTE FUNCTION rowlog.t_rowlog_aiud('always=>v');
SQL
	return [ '2000-01-01', map { $app->run($_); $app->run('SELECT now()') } split /\n/, $past ];
}

# Maps each query to its rows or its refusal.
sub answers
{
	my ($node, $db, $times) = @_;
	my $app = session($node, db => $db, user => 'app');
	my @queries = (
		'SELECT * FROM rowlog ORDER BY id',
		q{SELECT to_jsonb(v) - 'relid', (SELECT relname FROM pg_class WHERE oid = relid) FROM data_op_log v ORDER BY id},
		'SELECT * FROM transaction_details ORDER BY id, property_name',
		'SELECT * FROM rowlog.status ORDER BY rel::text',
		'SELECT * FROM rowlog.journal ORDER BY at',
		q{SELECT * FROM rowlog.history('shop.orders', ROW(2, 1))},
		(map { "SELECT * FROM rowlog.history('shop.people', $_)" } 1 .. 4),
		map {
			(   "SELECT * FROM rowlog.as_of(NULL::shop.people, '$_', partial => true) ORDER BY id",
				"SELECT * FROM rowlog.as_of(NULL::shop.orders, '$_') ORDER BY id")
		} @$times);
	return { map { $_ => join '', grep { defined } $app->attempt($_) } @queries };
}

sub answers_ok
{
	my ($node, $db, $times, $expected) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	is_deeply(answers($node, $db, $times), $expected, 'the answers are the same');
}

sub logging_goes_on_ok
{
	my ($node, $db) = @_;
	my $app = session($node, db => $db, user => 'app');
	my ($last, $time) = split /\|/, $app->run('SELECT max(id), now() FROM rowlog');

	$app->run('ALTER TABLE shop.people RENAME "Pass word" TO pw');
	$app->run(q{UPDATE shop.people SET pw = 'secret3', age = 31 WHERE id = 1; TRUNCATE shop.orders_1});
	is( $app->run("SELECT rel, operation, data_new FROM rowlog WHERE id > $last ORDER BY id"),
		qq{shop.people|UPDATE|"pw"=>"[masked]", "age"=>"31"\nshop.orders|TRUNCATE|},
		'logging goes on');
	is( $app->run(
			"SELECT age, total FROM rowlog.as_of(NULL::shop.people, '$time', 1, partial => true),
			                        rowlog.as_of(NULL::shop.orders, '$time') orders"),
		'30|50',
		'and so does going back');
}

1;
