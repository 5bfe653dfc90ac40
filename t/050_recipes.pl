# Runs each recipe of docs/recipes.md, in a database of its own.
use strict;
use warnings;

use IPC::Run;
use PostgreSQL::Test::Utils;
use Rowlog::Document;
use Rowlog::Test;
use Test::More;
use Time::HiRes qw(sleep);

my $doc = Rowlog::Document->new('docs/recipes.md');
my $orders = $doc->take('Recipes');
my $node = start_server('main', allows_streaming => 'logical');
my $central = start_server('central');
my ($database, $heading, $db);

sub new_database
{
	my ($server, $name) = @_;
	$server->safe_psql('postgres', "CREATE DATABASE $name");
	$server->safe_psql($name, "CREATE EXTENSION rowlog CASCADE; $orders");
	return session($server, db => $name);
}

sub recipe
{
	($heading, my $test) = @_;
	$database = lc substr $heading =~ s/\W+/_/gr, 0, 30;
	$db = new_database($node, $database);
	subtest $heading => $test;
}

sub next_block { return $doc->run($node, $heading, db => $database); }

sub edit_as
{
	my ($author, $change) = @_;
	$db->run("SELECT rowlog.set_context('$author'); UPDATE orders SET $change");
}

sub many_transactions
{
	$db->run(q{DO 'BEGIN FOR i IN 10..2000 LOOP
	               PERFORM rowlog.set_context(i); INSERT INTO orders VALUES (i, i); COMMIT; END LOOP; END'});
	$db->run('ANALYZE rowlog');
}

recipe 'Which fields did each person edit this month' => sub {
	next_block();
	edit_as('clerk', q{status = 'long ago'});
	$db->run(q{UPDATE rowlog SET stamp = stamp - interval '32 days'});
	edit_as('clerk', q{status = 'sent', total = 10});
	edit_as('owner', 'total = 0 WHERE id = 1');
	$db->run('UPDATE orders SET total = 1');
	is(next_block(), "clerk|orders|status|2\nclerk|orders|total|1\nowner|orders|total|1", 'the counts');
	many_transactions();
	like($db->run("EXPLAIN SELECT * FROM $_ = 'clerk'"), qr/rowlog_by_author/, "the index serves $_")
	  for 'transaction_details WHERE author_id', 'data_op_log WHERE author';
};

recipe "Find a transaction's changes" => sub {
	next_block();
	many_transactions();
	like($db->run("EXPLAIN SELECT * FROM $_ WHERE transaction_id = 1000"), qr/rowlog_by_transaction/, "the index serves $_")
	  for qw(transaction_details data_op_log);
};

recipe "A log that the table's owner cannot edit" => sub {
	$db->run('CREATE ROLE app LOGIN; GRANT INSERT ON rowlog TO app; ALTER TABLE orders OWNER TO app');
	next_block();
	my $app = session($node, db => $database, user => 'app');
	$app->run('UPDATE orders SET total = 0');
	like($app->error($_), qr/^42501 /, "refused: $_")
	  for map({ "$_ audit.rowlog" } 'TABLE', 'DELETE FROM', 'TRUNCATE', 'DROP TABLE'),
	  'INSERT INTO audit.rowlog DEFAULT VALUES', 'DROP SCHEMA audit CASCADE', 'DELETE FROM rowlog.journal',
	  q{SELECT rowlog.erase('orders', 1)}, 'REVOKE SELECT ON orders FROM auditor';
	$app->run(q{SELECT rowlog.disable('orders')});
	is($db->run(q{SELECT event, login_role FROM rowlog.journal ORDER BY at DESC LIMIT 1}), 'uncovered|app', 'switching off shows');
	is($db->run('SET ROLE auditor; SELECT count(*) FROM audit.data_op_log'), 2, 'the auditor has the entries');
};

recipe 'Let each tenant read its own entries' => sub {
	$db->run('CREATE ROLE tenants; CREATE ROLE north LOGIN IN ROLE tenants; CREATE ROLE south LOGIN IN ROLE tenants');
	$db->run('GRANT ALL ON orders TO tenants');
	next_block();
	my ($north, $south) = map { session($node, db => $database, user => $_) } qw(north south);
	$north->run('UPDATE orders SET total = 11 WHERE id = 1');
	$south->run(q{UPDATE orders SET total = 21 WHERE id = 2; UPDATE orders SET tenant = 'north' WHERE id = 2});
	is($north->run(q{SELECT data_id, diff ->> 'total' FROM data_op_log}), '1|10 -> 11', 'data_op_log');
	is($south->run('SELECT thing_id, property_name, new_value FROM transaction_details'), '2|total|21', 'transaction_details');
	is($north->run(q{SELECT count(*) FROM rowlog.history('orders', 2)}), 0, "history has nothing of the other's");
	like($north->error('SELECT rowlog.as_of(NULL::orders, now())'), qr/row security/, 'as_of refuses');
};

recipe 'Partition a log by month' => sub {
	next_block();
	my $partitions = q{SELECT count(*) FROM pg_partition_tree('monthly')};
	my $maintain = $doc->take($heading);

	# Move the boundary between this month and the next to a moment from now.
	my ($this, $next) = map { $db->run("SELECT partition_table FROM partman.show_partition_name('public.monthly', (now() + interval '$_ month')::text)") } 0, 1;
	my $boundary = $db->run(q{SELECT now() + interval '2 s'});
	$db->run(
		"DROP TABLE $this, $next;
		 CREATE TABLE $this PARTITION OF monthly FOR VALUES FROM (date_trunc('month', now())) TO ('$boundary');
		 CREATE TABLE $next PARTITION OF monthly FOR VALUES FROM ('$boundary') TO (date_trunc('month', now()) + interval '2 months')");
	my $start = $db->run('SELECT now()');
	my $writes = 0;
	do { $writes++; $db->run('UPDATE orders SET total = total + 1 WHERE id = 1'); sleep 0.05; }
	  until $db->run("SELECT count(*) > 1 FROM $next") eq 't';
	is($db->run('SELECT count(*), count(DISTINCT e.tableoid) FROM monthly_data_op_log JOIN monthly e USING (id)'),
		"$writes|2", 'writes cross a boundary');
	is($db->run("SELECT total FROM rowlog.as_of(NULL::orders, '$start', 1)"), 10, 'so does as_of');

	my $count = $db->run($partitions);
	$db->run(q{UPDATE partman.part_config SET premake = 6});
	$db->run($maintain);
	cmp_ok($db->run($partitions), '>', $count, 'maintenance adds partitions');

	# A negative retention makes this month's partition expire.
	$db->run(q{UPDATE partman.part_config SET retention = now() - (date_trunc('month', now()) + interval '1 month 1 s')});
	$db->run($maintain);
	is($db->run("SELECT to_regclass('$this'), count(*) FROM monthly"), '|2', 'and drops expired ones');
	like($db->error("SELECT rowlog.as_of(NULL::orders, '$start')"), qr/removed from the log/, 'as_of stops there');
	$db->run('DELETE FROM orders');
	is($db->run("SELECT total FROM rowlog.as_of(NULL::orders, (SELECT max(stamp) FROM monthly), 1)"), 10 + $writes, 'and works after it');
	is(next_block(), 0, 'prune keeps what is recent');
};

my $in_central = sub {
	my ($name, $sql, %variables) = @_;
	return $central->safe_psql($name, $sql, extra_params => [ map { "--set=$_=$variables{$_}" } keys %variables ]);
};

recipe "Collect several servers' logs in one database" => sub {
	my $other = start_server('other', allows_streaming => 'logical');
	my %publishers = (east => [ $node, $db ], west => [ $other, new_database($other, $database) ]);
	my ($publish, $create, $subscribe, $query) = map { $doc->take($heading) } 1 .. 4;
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
};

recipe 'Log on a subscriber' => sub {
	my $replica = new_database($central, $database);
	my $entries = q{SELECT string_agg(operation || ' ' || pk, ', ' ORDER BY id) FROM rowlog};
	my $as_replica = 'SET LOCAL session_replication_role = replica';

	$replica->run("$as_replica; DELETE FROM orders WHERE id = 1");
	$doc->run($central, $heading, db => $database);
	$replica->run("$as_replica; TRUNCATE orders");
	is($replica->run($entries), 'TRUNCATE 2', 'the replica role is logged only with the recipe');

	$db->run('CREATE PUBLICATION rows FOR TABLE orders');
	$in_central->($database, q{CREATE SUBSCRIPTION rows CONNECTION :'source' PUBLICATION rows}, source => $node->connstr($database));
	$central->wait_for_subscription_sync($node, 'rows', $database);
	my $time = $replica->run('SELECT now()');
	$db->run($_) for 'UPDATE orders SET total = 0 WHERE id = 1', 'DELETE FROM orders WHERE id = 2', 'TRUNCATE orders';
	$node->wait_for_catchup('rows');
	is($replica->run($entries), 'TRUNCATE 2, INSERT 1, INSERT 2, UPDATE 1, DELETE 2, TRUNCATE 1', 'applied changes are logged');
	is($replica->run("SELECT sum(total) FROM rowlog.as_of(NULL::orders, '$time')"), 30, 'and can be gone back through');
	$replica->run('DROP SUBSCRIPTION rows');
};

recipe 'Poll for new entries' => sub {
	next_block();
	my $poll = $doc->take($heading);
	my @writers = map { session($node, db => $database) } 1 .. 4;
	my (@seen, %open);

	note 'seed ', seed();
	for my $step (10 .. 400)
	{
		my $writer = pick(@writers);
		if ($open{$writer} && rand 2 < 1)
		{
			$writer->run(pick('COMMIT', 'COMMIT', 'ROLLBACK'));
			delete $open{$writer};
		}
		else { $writer->run(($open{$writer}++ ? '' : 'BEGIN;') . "INSERT INTO orders VALUES ($step, 'north')"); }
		push @seen, $db->run($poll) =~ /^(\d+)/mg;
	}
	$_->run('COMMIT') for @writers;
	$node->poll_query_until($database, 'SELECT pg_snapshot_xmin(pg_current_snapshot())::text::bigint > max(transaction_id) FROM rowlog');
	push @seen, $db->run($poll) =~ /^(\d+)/mg;

	my @sorted = sort { $a <=> $b } @seen;
	is(join("\n", @sorted), $db->run('SELECT id FROM rowlog ORDER BY id'), 'each entry comes exactly once');
	isnt("@seen", "@sorted", 'though some committed late');
};

recipe 'Behind PgBouncer' => sub {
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
			$doc->take($heading),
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
};

recipe 'Authors from PostgREST or Hasura' => sub {
	next_block();
	$db = session($node, db => $database);
	$db->run("SELECT set_config($_, true); UPDATE orders SET total = total + 1 WHERE id = 1")
	  for q{'request.jwt.claims', '{"sub": "from-jwt"}'}, q{'hasura.user', '{"x-hasura-user-id": "42"}'}, q{'app.other', 'x'};
	is($db->run('SELECT id, author FROM rowlog ORDER BY id'), "1|from-jwt\n2|42\n3|", 'each request has its own author');
};

$doc->all_run_ok;
done_testing();
