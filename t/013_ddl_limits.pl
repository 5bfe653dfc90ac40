# Rights that go by other ways than REVOKE, foreign tables, and tables with many partitions.
use strict;
use warnings;

use Rowlog::Test;
use Test::More;

my $node = start_server('main');
my $db = session($node);

subtest 'rights' => sub {
	$db->run(
		q{CREATE ROLE app; CREATE ROLE app2; CREATE ROLE auditor; CREATE ROLE writers; CREATE ROLE idle;
		  CREATE TABLE orders (id integer PRIMARY KEY); ALTER TABLE orders OWNER TO app; GRANT SELECT ON orders TO auditor;
		  CREATE SCHEMA audit AUTHORIZATION auditor;
		  SET ROLE auditor; SELECT rowlog.create_log('audit.rowlog'); GRANT INSERT ON audit.rowlog TO writers; RESET ROLE;
		  GRANT writers TO app; SELECT rowlog.enable('orders', 'rowlog=>audit.rowlog')});
	like($db->error('DROP OWNED BY writers'), qr/HINT: +GRANT INSERT ON audit.rowlog TO app/, 'DROP OWNED is refused');
	like($db->error('DROP OWNED BY auditor CASCADE'), qr/cannot drop log/, 'also if it takes the log');

	# The server tells no event trigger of these two.
	for ([ 'REVOKE writers FROM app', 'app' ], [ 'REASSIGN OWNED BY app TO app2', 'app2' ])
	{
		my $grant = "GRANT INSERT ON audit.rowlog TO $_->[1]";
		$db->run($_->[0]);
		like($db->error('INSERT INTO orders VALUES (1)'), qr/HINT: +\Q$grant\E;/, "after $_->[0] the write gives the GRANT");
		like($db->run(q{SELECT warnings FROM rowlog.status WHERE rel = 'orders'::regclass}), qr/writes fail/, 'status warns');
		is($db->error('DROP OWNED BY idle'), '', 'it does not stop an unrelated DROP OWNED');
		is($db->error("$grant; INSERT INTO orders VALUES (1); DELETE FROM orders"), '', 'and the GRANT mends it');
	}
};

subtest 'ALTER EXTENSION SET SCHEMA' => sub {
	$db->run(
		q{CREATE EXTENSION citext; CREATE SCHEMA s1; CREATE SCHEMA s2;
		  CREATE TABLE member (id integer PRIMARY KEY); CREATE TABLE outsider (id integer PRIMARY KEY);
		  SELECT rowlog.create_log('member_log'); SELECT rowlog.enable('member'), rowlog.enable('outsider', 'rowlog=>member_log');
		  ALTER EXTENSION citext ADD TABLE member; ALTER EXTENSION citext SET SCHEMA s1});
	is($db->run('INSERT INTO s1.member VALUES (1); SELECT rel FROM public.rowlog'), 's1.member', 'a table keeps its log');
	$db->run('ALTER TABLE member_log SET SCHEMA s1; ALTER EXTENSION citext ADD TABLE s1.member_log; ALTER EXTENSION citext SET SCHEMA s2');
	is($db->run('INSERT INTO outsider VALUES (1); SELECT rel FROM s2.member_log'), 'outsider', 'a log keeps its tables');
};

subtest 'a foreign table' => sub {
	$db->run(
		sprintf q{CREATE EXTENSION postgres_fdw; CREATE TABLE remote (id integer, v text);
		  CREATE SERVER here FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host '%s', port '%d', dbname 'postgres');
		  CREATE USER MAPPING FOR CURRENT_USER SERVER here;
		  CREATE FOREIGN TABLE far (id integer, v text) SERVER here OPTIONS (table_name 'remote');
		  SELECT rowlog.enable('far', 'mask=>v')}, $node->host, $node->port);
	$db->run($_) for q{INSERT INTO far VALUES (1, 'a')}, 'ALTER FOREIGN TABLE far RENAME v TO w',
	  q{ALTER FOREIGN TABLE far ALTER w OPTIONS (column_name 'v')}, q{SELECT rowlog.enable('far')}, q{UPDATE far SET w = 'b'}, 'DELETE FROM far';
	is( $db->run(q{SELECT operation, new_values FROM rowlog.history('far', 1)}),
		qq{INSERT|{"v": "[masked]", "id": 1}\nUPDATE|{"w": "[masked]"}\nDELETE|}, 'its row events are logged');
	is($db->run(q{SELECT logged, warnings FROM rowlog.status WHERE rel = 'far'::regclass}), 't|{}', 'status is content');
	like($db->error('SELECT rowlog.as_of(NULL::far, now())'), qr/foreign table/, 'as_of refuses');
};

# Counts what a statement reads of the catalog and the journal, which unlike its time is exact.
sub rows_read
{
	my ($sql) = @_;
	my $count = q{SELECT sum(pg_stat_get_xact_tuples_returned(oid)) FROM pg_class WHERE relname ~ '^(pg_trigger|pg_inherits|journal)'};
	$db->run('BEGIN');
	my $before = $db->run($count);
	$db->run($sql);
	my $rows = $db->run($count) - $before;
	$db->run('COMMIT');
	return $rows;
}

subtest 'many partitions' => sub {
	my @work = (
		q{SELECT rowlog.enable('%1$s')}, 'ALTER TABLE %1$s ADD w integer', 'ALTER TABLE %1$s RENAME w TO x', 'ALTER TABLE %1$s DROP x',
		'ALTER TABLE %1$s DISABLE TRIGGER ALL', 'ALTER TABLE %1$s ENABLE TRIGGER ALL', q{SELECT * FROM rowlog.status WHERE rel::text ~ '^%1$s'},
		'DROP TABLE %2$s', q{SELECT rowlog.disable('%1$s')}, 'DROP TABLE %1$s');
	my %read;

	for my $n (30, 300)
	{
		$db->run("CREATE TABLE p$n (id integer PRIMARY KEY) PARTITION BY LIST (id)");
		$db->run(join ';', map { "CREATE TABLE p${n}_$_ PARTITION OF p$n FOR VALUES IN ($_)" } 1 .. $n);
		for my $step (@work)
		{
			$read{$step}{$n} = rows_read($step =~ s/%1\$s/p$n/gr =~ s/%2\$s/join ', ', map { "p${n}_$_" } 2 .. $n \/ 2/er);
			next if $step !~ /enable\(/;
			$db->run("INSERT INTO p$n VALUES (1)");
			$read{partition}{$n} = rows_read("ALTER TABLE p${n}_1 ALTER id SET DEFAULT 1");
			$read{locks}{$n} = $db->run(
				"BEGIN; SELECT rowlog.history('p$n', 1); SELECT count(*) FROM pg_locks WHERE pid = pg_backend_pid()");
			$db->run('COMMIT');
		}
	}
	cmp_ok($read{$_}{300}, '<=', 15 * $read{$_}{30}, "linear: $_") for @work;
	cmp_ok($read{partition}{300}, '<=', $read{partition}{30} + 10, 'altering one partition looks at no other');
	is($read{locks}{300}, $read{locks}{30}, 'history locks no partition');
};

done_testing();
