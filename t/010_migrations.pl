# Logging continues after each kind of migration, for a connection that was already open.
use strict;
use warnings;

use Rowlog::Test;
use Test::More;

my $node = start_server('main');
my ($admin, $writer) = (session($node), session($node));
$admin->run('CREATE ROLE stranger; CREATE ROLE keeper');

# Makes app.t afresh, and has the writer cache its plan.
sub set_up
{
	my ($columns, @args) = @_;
	$admin->run('DROP SCHEMA IF EXISTS app, other CASCADE; CREATE SCHEMA app; CREATE SCHEMA other');
	$admin->run("CREATE TABLE app.t $columns");
	$admin->run(sprintf "SELECT rowlog.enable('app.t', VARIADIC '{%s}')", join ',', @args);
	$writer->run(q{INSERT INTO app.t VALUES (1, 'one', 'secret', 'secret')}) if $columns !~ /PARTITION/;
}

sub last_entry
{
	my ($log) = @_;
	return $writer->run(sprintf 'SELECT rel, pk, data_new FROM %s ORDER BY id DESC LIMIT 1', $log // 'app.rowlog')
	  =~ s/"//gr;
}

my $columns = '(id integer PRIMARY KEY, a text, m text, x text)';
my @args = qw(diff=>id diff=>a mask=>m exclude=>x);
my $row = q{VALUES (2, '2', 'secret', 'secret')};
my $usual = 'a=>2, m=>[masked], id=>2';

# Each case: the migration, the entry for $row, and the table and log if they moved.
for (
	[ 'ALTER TABLE app.t RENAME a TO b',  'app.t|2|b=>2, m=>[masked], id=>2' ],
	[ 'ALTER VIEW app.t RENAME a TO b',   'app.t|2|b=>2, m=>[masked], id=>2' ],
	[ 'ALTER TABLE app.t RENAME id TO k', 'app.t|2|a=>2, k=>2, m=>[masked]' ],
	[ 'ALTER TABLE app.t RENAME m TO "n, =>"; ALTER TABLE app.t RENAME x TO y', 'app.t|2|a=>2, id=>2, n, =>=>[masked]' ],
	[   'ALTER TABLE app.t RENAME m TO n; ALTER TABLE app.t RENAME a TO m; ALTER TABLE app.t RENAME n TO a',
		'app.t|2|a=>[masked], m=>2, id=>2'
	],
	[ 'ALTER TABLE app.t ADD n integer DEFAULT 5',                           "app.t|2|$usual" ],
	[ 'ALTER TABLE app.t DROP m, DROP x, ADD m text, ADD x text',            "app.t|2|$usual" ],
	[ 'ALTER TABLE app.t DROP x; ALTER TABLE app.t ADD x text',              "app.t|2|$usual" ],
	[ 'ALTER TABLE app.t DROP a, DROP m, DROP x, ADD p text, ADD q text, ADD r text', 'app.t|2|id=>2' ],
	[   'ALTER TABLE app.t DROP m, DROP x, ADD "M" text, ADD "X" text;
		 ALTER TABLE app.t RENAME "M" TO n; ALTER TABLE app.t RENAME "X" TO y',
		'app.t|2|a=>2, n=>[masked], id=>2'
	],
	[ 'ALTER TABLE app.t ALTER a TYPE numeric(3, 1) USING 1, ALTER id TYPE bigint', 'app.t|2|a=>2.0, m=>[masked], id=>2' ],
	[ 'ALTER TABLE app.t DROP CONSTRAINT t_pkey, ADD PRIMARY KEY (a, id)',          "app.t|2∆2|$usual" ],
	[ 'ALTER TABLE app.t DROP CONSTRAINT t_pkey',                                   "app.t|2|$usual" ],
	[ 'ALTER TRIGGER t_rowlog ON app.t RENAME TO audit',                            "app.t|2|$usual" ],
	[ 'VACUUM FULL app.t, app.rowlog',                                              "app.t|2|$usual" ],
	[ 'ALTER TABLE app.t RENAME TO u',           "app.u|2|$usual",   'app.u' ],
	[ 'ALTER TABLE app.t SET SCHEMA other',      "other.t|2|$usual", 'other.t' ],
	[ 'ALTER TABLE app.rowlog RENAME TO trail',  "app.t|2|$usual",   'app.t', 'app.trail' ],
	[ 'ALTER TABLE app.rowlog SET SCHEMA other', "app.t|2|$usual",   'app.t', 'other.rowlog' ],
	[ 'DROP SCHEMA other; ALTER SCHEMA app RENAME TO other', "other.t|2|$usual", 'other.t', 'other.rowlog' ],
	[   'ALTER TABLE app.t SET SCHEMA other; ALTER SCHEMA app RENAME TO s; ALTER SCHEMA other RENAME TO app;
		 ALTER SCHEMA s RENAME TO other',
		"app.t|2|$usual", 'app.t', 'other.rowlog'
	],)
{
	my ($migration, $entry, $table, $log) = @$_;
	$table //= 'app.t';
	set_up($columns, @args);
	$admin->run($migration);
	is($writer->error("INSERT INTO $table $row") || last_entry($log), $entry, $migration =~ s/\s+/ /gr);
	is($writer->run("SELECT logged, log, warnings FROM rowlog.status WHERE rel = '$table'::regclass"),
		't|' . ($log // 'app.rowlog') . '|{}', '... and status agrees');
}

subtest 'a write that waits for the migration' => sub {
	for (
		[ 'ALTER TABLE app.t RENAME m TO n', 'app.t|2|a=>2, n=>[masked], id=>2' ],
		[ 'ALTER TABLE app.rowlog ADD extra integer DEFAULT 1', "app.t|2|$usual" ],
		[ 'ALTER TABLE app.rowlog RENAME TO trail', "app.t|2|$usual", 'app.trail' ],)
	{
		my ($migration, $entry, $log) = @$_;
		for my $waiter ($writer, session($node))
		{
			set_up($columns, @args);
			$admin->run("BEGIN; $migration");
			$waiter->block_on("INSERT INTO app.t $row");
			$admin->run('COMMIT');
			is($waiter->finish || last_entry($log), $entry, $migration);
		}
	}
};

subtest 'a migration that is rolled back' => sub {
	set_up($columns, @args);
	$writer->run("BEGIN; SAVEPOINT s; ALTER TABLE app.t RENAME m TO n; INSERT INTO app.t $row");
	$writer->run("ROLLBACK TO s; INSERT INTO app.t $row; COMMIT");
	is(last_entry(), "app.t|2|$usual", 'leaves the options as they were');
};

subtest 'partitions' => sub {
	set_up("$columns PARTITION BY RANGE (id)", 'mask=>m', 'exclude=>x');
	$admin->run('CREATE TABLE app.p1 PARTITION OF app.t FOR VALUES FROM (1) TO (2)');
	$writer->run('INSERT INTO app.t VALUES (1)');
	$admin->run(
		'CREATE TABLE other.p2 (x text, m text, a text, id integer NOT NULL);
		 ALTER TABLE app.t ATTACH PARTITION other.p2 FOR VALUES FROM (2) TO (3)');
	$writer->run("INSERT INTO app.t $row");
	is(last_entry(), "app.t|2|$usual", 'an attached partition is logged');
	$admin->run('ALTER TABLE app.t RENAME m TO n');
	$writer->run(q{UPDATE other.p2 SET n = 'secret2'});
	is(last_entry(), 'app.t|2|n=>[masked]', 'it follows a rename');

	my $time = $writer->run('SELECT now()');
	$writer->run('TRUNCATE other.p2');
	is(last_entry(), 'app.t|2|', 'its TRUNCATE is logged');
	$admin->run('ALTER TABLE app.t DETACH PARTITION other.p2 CONCURRENTLY');
	$writer->run('INSERT INTO other.p2 (id) VALUES (2); TRUNCATE other.p2');
	is($writer->run('SELECT count(*) FROM app.rowlog'), 4, 'a detached one is not logged');
	like($writer->error("SELECT rowlog.as_of(NULL::app.t, '$time', partial => true)"),
		qr/partition other.p2 was detached/, 'and leaves a gap');
};

subtest 'a table moves between two ordinary roles' => sub {
	set_up($columns, @args);
	$admin->run('ALTER TABLE app.t OWNER TO CURRENT_USER; GRANT ALL ON app.t, app.rowlog TO PUBLIC;
	             ALTER TABLE app.t OWNER TO keeper; ALTER TABLE app.rowlog OWNER TO keeper;
	             REVOKE SELECT ON app.t FROM PUBLIC; REVOKE ALL ON app.rowlog FROM PUBLIC;
	             GRANT INSERT ON app.rowlog TO stranger');
	like($admin->error('ALTER TABLE app.t OWNER TO stranger'), qr/grant to PUBLIC first/, 'the way is named');
	$admin->run('GRANT SELECT ON app.t TO PUBLIC; ALTER TABLE app.t OWNER TO stranger;
	             GRANT SELECT ON app.t TO keeper; REVOKE SELECT ON app.t FROM PUBLIC');
	is($writer->error("INSERT INTO app.t $row") || last_entry(), "app.t|2|$usual", 'and works');
};

subtest 'DDL that would make every write fail is refused' => sub {
	set_up($columns, @args);
	for (
		[ 'ALTER TABLE app.t OWNER TO stranger',                          qr/HINT: +GRANT INSERT ON app.rowlog TO stranger/ ],
		[ 'ALTER TABLE app.rowlog OWNER TO keeper',                       qr/HINT: +GRANT SELECT ON app.t TO keeper/ ],
		[ 'DROP TABLE app.rowlog CASCADE',                                qr/cannot drop log.*HINT/s ],
		[ 'ALTER TABLE app.rowlog DROP data_old CASCADE',                 qr/no column "data_old".*HINT/s ],
		[ 'ALTER TABLE app.rowlog RENAME stamp TO at',                    qr/no column "stamp".*HINT/s ],
		[ 'ALTER TABLE app.rowlog SET UNLOGGED',                          qr/unlogged.*HINT/s ],
		[ 'ALTER TABLE app.rowlog ADD UNIQUE (id) DEFERRABLE',            qr/deferrable.*HINT/s ],
		[ 'ALTER TABLE app.t DROP CONSTRAINT t_pkey, ADD PRIMARY KEY (m)', qr/cannot be masked.*HINT/s ],
		[   'GRANT INSERT ON app.rowlog TO stranger; ALTER TABLE app.t OWNER TO stranger;
			 REVOKE ALL ON ALL TABLES IN SCHEMA app FROM stranger', qr/HINT: +GRANT INSERT/
		],)
	{
		like($admin->error($_->[0]), $_->[1], $_->[0] =~ s/\s+/ /gr);
	}
	is($writer->error("INSERT INTO app.t $row") || last_entry(), "app.t|2|$usual", 'writes go on');
};

subtest 'with event triggers off' => sub {
	my $switch = join '', map { "ALTER EVENT TRIGGER $_ %1\$s;" } split /\n/,
	  $admin->run('SELECT evtname FROM pg_event_trigger');
	my $unseen = sub { $admin->run(sprintf($switch, 'DISABLE') . "ALTER TABLE app.t @_;" . sprintf($switch, 'ENABLE ALWAYS')); };

	for my $args ([ 'mask=>m', 'exclude=>x' ], [ 'mask=>m', 'exclude=>x', 'optional=>m', 'optional=>x' ])
	{
		for my $column (qw(m x))
		{
			set_up($columns, @$args);
			$unseen->("RENAME $column TO n");
			like($writer->error("INSERT INTO app.t $row"), qr/^42703 .*column "$column"/, "renaming $column fails the write: @$args");
			$admin->error('ALTER TABLE app.t DISABLE TRIGGER USER; ALTER TABLE app.t ENABLE TRIGGER USER');
			like($writer->error("INSERT INTO app.t $row"), qr/^42703 /, '... also after more DDL');
			$admin->run(q{SELECT rowlog.enable('app.t', 'diff=>a', 'mask=>n')});
			is($writer->error("INSERT INTO app.t $row") || last_entry(),
				'app.t|2|a=>2, ' . ($column eq 'x' ? 'm=>[masked], ' : '') . 'n=>[masked]', '... until enable');
		}
	}
	for my $swap ('RENAME m TO n; ALTER TABLE app.t ADD m text',
		'RENAME m TO n; ALTER TABLE app.t RENAME a TO m; ALTER TABLE app.t RENAME n TO a',
		'DROP a; ALTER TABLE app.t RENAME m TO n; ALTER TABLE app.t RENAME x TO m')
	{
		set_up($columns, 'mask=>m');
		$unseen->($swap);
		like($writer->error('DELETE FROM app.t'), qr/^42703 .*column "m"/, "a masked column's name goes to another: $swap");
		$admin->run(sprintf q{SELECT rowlog.enable('app.t', 'mask=>%s')}, $swap =~ /TO a$/ ? 'a' : 'n');
		is($writer->error('DELETE FROM app.t'), '', '... until enable');
		unlike($writer->run(q{SELECT data_old - 'x'::text FROM app.rowlog}), qr/secret/, '... and nothing leaked');
	}
	for ([ 'RENAME a TO b', qr/column a left/ ], [ 'ALTER a TYPE varchar(1) USING left(a, 1)', qr/"a" was rewritten/ ])
	{
		set_up($columns);
		my $as_of = sprintf "SELECT rowlog.as_of(NULL::app.t, '%s')", $writer->run('SELECT now()');
		$unseen->($_->[0]);
		like($writer->error($as_of), qr/does not describe it/, "as_of refuses after $_->[0]");
		$admin->run(q{SELECT rowlog.enable('app.t')});
		like($writer->error($as_of), $_->[1], '... and enable does not hide it');
	}
};

subtest 'entries outlive their table and the extension' => sub {
	set_up($columns, @args);
	my $query = q{SELECT to_jsonb(v) - 'relid', d FROM app.data_op_log v JOIN app.transaction_details d USING (id)};
	my $before = $writer->run($query);
	like($before, qr/"table_name": "t"/, 'there is an entry');
	for ('RENAME a TO b', 'ALTER b TYPE integer USING 0', 'DROP b', 'RENAME TO u')
	{
		$admin->run("ALTER TABLE app.t $_");
		is($writer->run($query), $before, "the views read the same after $_");
	}
	$admin->run('DROP TABLE app.u');
	is($writer->run($query), $before, 'and after DROP TABLE');

	set_up($columns, @args);
	$before = $writer->run('TABLE app.rowlog');
	$admin->run('DROP EXTENSION rowlog CASCADE');
	$writer->run("INSERT INTO app.t $row");
	is($writer->run('TABLE app.rowlog'), $before, 'DROP EXTENSION leaves the log whole');
	$admin->run(q{CREATE EXTENSION rowlog; SELECT rowlog.create_log('app.rowlog'); SELECT rowlog.enable('app.t')});
	$writer->run('DELETE FROM app.t WHERE id = 1');
	is($writer->run(q{SELECT string_agg(operation, ',') FROM rowlog.history('app.t', 1)}),
		'INSERT,DELETE', 'and a new installation takes it up');
};

done_testing();
