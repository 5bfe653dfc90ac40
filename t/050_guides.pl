# What the guides promise beyond their printed examples, and the guides that need a second server or a pooler.
use strict;
use warnings;

use IPC::Run;
use PostgreSQL::Test::Utils;
use Rowlog::Document;
use Rowlog::Test;
use Test::More;
use Time::HiRes qw(sleep);

my $node = start_server('main', allows_streaming => 'logical');
my $central = start_server('central');
my ($doc, $database, $db);

sub new_database
{
	my ($server) = @_;
	$server->safe_psql('postgres', "CREATE DATABASE $database");
	$server->safe_psql($database, 'CREATE EXTENSION rowlog CASCADE');
	return session($server, db => $database);
}

sub with_orders
{
	my ($session) = @_;
	$session->run(
		q{CREATE TABLE orders (id bigint PRIMARY KEY, status text, total numeric);
		  INSERT INTO orders VALUES (1, 'paid', 10), (2, 'open', 20);
		  SELECT rowlog.enable('orders')});
	return $session;
}

# Runs a guide's test in a database of its own.
sub guide
{
	my ($name, $test) = @_;
	$doc = Rowlog::Document->new("docs/guides/$name.md");
	$database = $name =~ tr/-/_/r;
	$db = new_database($node);
	subtest $name => $test;
}

sub run_blocks
{
	my @headings = @_;
	$doc->run($node, $_, db => $database) for @headings;
}

guide search => sub {
	run_blocks($doc->remaining);
	$db->run(q{DO 'BEGIN FOR i IN 10..2000 LOOP
	               PERFORM rowlog.set_context(i); INSERT INTO orders VALUES (i, i); COMMIT; END LOOP; END'});
	$db->run('ANALYZE rowlog');
	like($db->run("EXPLAIN SELECT * FROM $_ = 'clerk'"), qr/rowlog_by_author/, "the index serves $_")
	  for 'transaction_details WHERE author_id', 'data_op_log WHERE author';
	like($db->run("EXPLAIN SELECT * FROM $_ WHERE transaction_id = 1000"), qr/rowlog_by_transaction/, "the index serves $_")
	  for qw(transaction_details data_op_log);
};

guide audit => sub {
	run_blocks('Prepare for an audit', ('Give the log to the auditor') x 2);
	$db->run('ALTER ROLE shop LOGIN');
	my $shop = session($node, db => $database, user => 'shop');
	like($shop->error($_), qr/^42501 /, "refused: $_")
	  for map({ "$_ audit.rowlog" } 'TABLE', 'DELETE FROM', 'TRUNCATE', 'DROP TABLE'),
	  'INSERT INTO audit.rowlog DEFAULT VALUES', 'DROP SCHEMA audit CASCADE', 'DELETE FROM rowlog.journal',
	  q{SELECT rowlog.erase('orders', 1)}, 'REVOKE SELECT ON orders FROM auditor';
	$shop->run(q{SELECT rowlog.disable('orders')});
	is($db->run('SELECT reason, login_role FROM rowlog.gaps'), 'logging is disabled|shop', 'switching off shows');
	is($db->run('SET ROLE auditor; SELECT count(*) FROM audit.data_op_log'), 3, 'the auditor has the entries');
};

guide tenants => sub {
	run_blocks($doc->remaining);
	$db->run('ALTER ROLE north LOGIN; ALTER ROLE south LOGIN; GRANT ALL ON orders TO tenants; GRANT UPDATE ON rowlog TO north');
	my ($north, $south) = map { session($node, db => $database, user => $_) } qw(north south);
	$south->run(q{UPDATE orders SET tenant = 'north' WHERE id = 2});
	is($db->run('SELECT count(*) FROM rowlog'), 3, 'a change of tenant is logged');
	is($north->run(q{SELECT data_id, diff ->> 'total' FROM data_op_log}), '1|10 -> 11', 'data_op_log');
	is($south->run('SELECT thing_id, property_name, new_value FROM transaction_details'), '2|total|21', 'transaction_details');
	is($north->run(q{SELECT count(*) FROM rowlog.history('orders', 2)}), 0, "history has nothing of the other's");
	like($north->error("SELECT rowlog.$_"), qr/row.security/, "refused: $_")
	  for 'as_of(NULL::orders, now())', q{blame('orders', 1)}, 'revert(1)', q{erase('orders', 1)};
};

my $in_central = sub {
	my ($name, $sql, %variables) = @_;
	return $central->safe_psql($name, $sql, extra_params => [ map { "--set=$_=$variables{$_}" } keys %variables ]);
};

guide 'central-log' => sub {
	my $other = start_server('other', allows_streaming => 'logical');
	my %publishers = (east => [ $node, with_orders($db) ], west => [ $other, with_orders(new_database($other)) ]);
	my ($publish, $create, $subscribe, $query) = map { $doc->take($_) } 'Publish each log', 'Subscribe', 'Subscribe', 'Read it';
	my $catch_up = sub { $publishers{$_}[0]->wait_for_catchup($_) for keys %publishers };

	$in_central->('postgres', $create);
	for my $origin (sort keys %publishers)
	{
		my ($server, $session) = @{ $publishers{$origin} };
		$session->run("UPDATE orders SET status = '$origin' WHERE id = 1");
		$server->safe_psql($database, $publish, extra_params => ["--set=origin=$origin"]);
		$in_central->('postgres', $subscribe, origin => $origin, publisher => $server->connstr($database));
		$central->wait_for_subscription_sync($server, $origin);
		$session->run(q{UPDATE orders SET status = 'private' WHERE id = 2});
	}
	$catch_up->();
	is( $in_central->('postgres', $query),
		join("\n", map { (qq{$_|orders|1|"paid" -> "$_"}, qq{$_|orders|2|"open" -> "private"}) } qw(east west)),
		'entries with the same ids arrive from both');
	is($in_central->('postgres', 'SELECT count(*) FROM transaction_details'), 4, 'transaction_details works there');

	$_->[1]->run(q{SELECT rowlog.erase('orders', 2); DROP TABLE orders; SELECT rowlog.prune('rowlog', now())}) for values %publishers;
	$catch_up->();
	is($in_central->('postgres', q{SELECT count(*), count(*) FILTER (WHERE e::text ~ 'private') FROM data_op_log e}),
		'4|0', 'erase arrives, and prune does not');
	$in_central->('postgres', 'DROP SUBSCRIPTION east; DROP SUBSCRIPTION west');
	$other->stop;
	$doc->all_run_ok;
};

guide subscriber => sub {
	my $replica = with_orders(new_database($central));
	my $entries = q{SELECT string_agg(operation || ' ' || pk, ', ' ORDER BY id) FROM rowlog};
	my $as_replica = 'SET LOCAL session_replication_role = replica';
	my ($publish, $enable, $subscribe) = map { $doc->take($_) } $doc->remaining;

	$replica->run("$as_replica; DELETE FROM orders WHERE id = 1");
	$in_central->($database, $enable);
	$replica->run("$as_replica; TRUNCATE orders");
	is($replica->run($entries), 'TRUNCATE 2', 'replica mode is logged only with ENABLE ALWAYS');

	with_orders($db)->run('SET client_min_messages = error; DROP EXTENSION rowlog CASCADE');
	$db->run($publish);
	$in_central->($database, $subscribe, publisher => $node->connstr($database));
	$central->wait_for_subscription_sync($node, 'shop', $database);
	my $time = $replica->run('SELECT now()');
	$db->run($_) for 'UPDATE orders SET total = 0 WHERE id = 1', 'DELETE FROM orders WHERE id = 2', 'TRUNCATE orders';
	$node->wait_for_catchup('shop');
	is($replica->run($entries), 'TRUNCATE 2, INSERT 1, INSERT 2, UPDATE 1, DELETE 2, TRUNCATE 1', 'a publisher needs no rowlog');
	is($replica->run("SELECT sum(total) FROM rowlog.as_of(NULL::orders, '$time')"), 30, 'as_of goes back through its changes');
	$replica->run('DROP SUBSCRIPTION shop');
};

sub behind_pgbouncer
{
	my $dir = PostgreSQL::Test::Utils::tempdir;
	my ($host, $port) = ($node->host, PostgreSQL::Test::Cluster::get_free_port());

	# One server connection, so that every client gets the last one's.
	append_to_file("$dir/pgbouncer.ini", <<"INI");
[databases]
$database = host=$host port=@{[ $node->port ]} user=postgres
[pgbouncer]
listen_addr =
listen_port = $port
unix_socket_dir = $host
auth_type = any
pool_mode = transaction
default_pool_size = 1
INI
	my $bouncer = IPC::Run::start([ 'pgbouncer', '-q', "$dir/pgbouncer.ini" ]);
	my $ok = eval {
		for (1 .. 600) { last if -S "$host/.s.PGSQL.$port"; sleep 0.05; }
		my ($clerk, $other) = map { session($node, db => $database, port => $port) } 1, 2;
		my $anonymous = 'UPDATE orders SET total = total + 1 WHERE id = 2';

		is($clerk->run('SELECT pg_backend_pid()'), $other->run('SELECT pg_backend_pid()'), 'the clients share a backend');
		for my $transaction (
			$doc->take('From the application'),
			q{SELECT rowlog.set_context('alone', 'a', 'b', 'c', true, '{}')},
			q{BEGIN; SELECT rowlog.set_context('undone', meta => '{}'); ROLLBACK},
			q{BEGIN; SAVEPOINT s; SELECT rowlog.set_context('nested'); RELEASE s; COMMIT},
			q{SET LOCAL rowlog.author = 'failed'; UPDATE orders SET total = 0; SELECT 1 / 0})
		{
			$clerk->error($transaction);
			$other->run($anonymous);
		}
		is( $db->run('SELECT pk, author, op_type, op_note, num_nonnulls(revision_id, is_bot, meta), count(*)
			          FROM rowlog GROUP BY 1, 2, 3, 4, 5 ORDER BY 1'),
			"1|clerk|REFUND|refund|1|1\n2||||0|5",
			"no context reaches the other client's entries");
		1;
	};
	my $error = $@;
	$bouncer->kill_kill;
	die $error unless $ok;
}

guide authors => sub {
	run_blocks('Record who made a change');
	behind_pgbouncer();

	run_blocks('From PostgREST or Hasura');
	$db = session($node, db => $database);
	$db->run("SELECT set_config($_, true); UPDATE orders SET total = total + 1 WHERE id = 1")
	  for q{'request.jwt.claims', '{"sub": "from-jwt"}'}, q{'hasura.user', '{"x-hasura-user-id": "42"}'}, q{'app.other', 'x'};
	is($db->run(q{SELECT coalesce(author, 'none') FROM rowlog ORDER BY id OFFSET 6}), "from-jwt\n42\nnone", 'each request has its own author');
};

done_testing();
