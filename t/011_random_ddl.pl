# Random DDL mixed with writes from two connections: each change gets the entry that a model expects.
use strict;
use warnings;

use Rowlog::Test;
use Test::More;

note 'seed ', seed();
my $node = start_server('main');
my @sessions = (session($node), session($node));

for my $partitioned (0, 1)
{
	# Maps each column to "diff", "mask" or "exclude".  %dropped has the hidden ones that are gone.
	my %columns = (a => 'diff', b => 'diff', m => 'mask', x => 'exclude');
	my (%dropped, @expected, @digests);
	my @schemas = map { "s$partitioned$_" } 0, 1;
	my %table = (schema => 0, name => 't');
	my %log = (schema => 0, name => 'rowlog');
	my ($serial, $leaves) = (0, 0);
	my $name_of = sub { my ($of) = @_; return "$schemas[$of->{schema}].$of->{name}"; };
	my $t = sub { return $name_of->(\%table); };

	$sessions[0]->run(
		"CREATE SCHEMA $schemas[0]; CREATE SCHEMA $schemas[1];
		 CREATE TABLE $schemas[0].t (id integer PRIMARY KEY, k integer NOT NULL DEFAULT 0, a text, b text, m text, x text)"
		  . ($partitioned ? ' PARTITION BY RANGE (id)' : '')
		  . "; SELECT rowlog.enable('$schemas[0].t', 'mask=>m', 'exclude=>x')");

	my $attach = sub {
		my $leaf = "public.leaf" . ++$leaves;
		my $list = join '', map { "$_ text, " } reverse sort keys %columns;
		my $range = sprintf 'FOR VALUES FROM (%d) TO (%d)', $leaves * 1000, $leaves * 1000 + 1000;
		return "CREATE TABLE $leaf ($list k integer NOT NULL, id integer NOT NULL);"
		  . join('', map { 'ALTER TABLE ' . $t->() . " ALTER $_ TYPE text;" } sort keys %columns)
		  . 'ALTER TABLE ' . $t->() . " ATTACH PARTITION $leaf $range";
	};
	my $add = sub {
		my $name = pick('c' . ++$serial, sort keys %dropped);
		$columns{$name} = delete $dropped{$name} // 'diff';
		return 'ALTER TABLE ' . $t->() . " ADD $name text";
	};
	my $move = sub {
		my $what = pick(\%table, \%log);
		my $old = $name_of->($what);
		return "ALTER TABLE $old RENAME TO " . ($what->{name} = 'n' . ++$serial) if rand 2 < 1;
		return "ALTER TABLE $old SET SCHEMA " . $schemas[ $what->{schema} ^= 1 ];
	};
	my @migrations = (
		$add, $add, $move,
		$partitioned ? $attach : (),
		sub {
			my ($old, $new) = (pick(sort keys %columns), 'c' . ++$serial);
			$columns{$new} = delete $columns{$old};
			return 'ALTER TABLE ' . $t->() . " RENAME $old TO $new";
		},
		sub {
			return $add->() if keys %columns < 3;
			my $name = pick(sort keys %columns);
			my $kind = delete $columns{$name};
			$dropped{$name} = $kind if $kind ne 'diff';
			return 'ALTER TABLE ' . $t->() . " DROP $name";
		},
		sub { return 'ALTER TABLE ' . $t->() . ' ALTER ' . pick(sort keys %columns) . ' TYPE ' . pick('text', 'varchar(99)'); },
		sub {
			my $key = $sessions[0]->run("SELECT conname FROM pg_constraint WHERE conrelid = '" . $t->() . "'::regclass AND contype = 'p'");
			return 'ALTER TABLE ' . $t->() . " DROP CONSTRAINT $key, ADD CONSTRAINT k" . ++$serial . ' PRIMARY KEY ' . pick('(id)', '(id, k)');
		},
		sub {
			my $which = pick(0, 1);
			return "ALTER SCHEMA $schemas[$which] RENAME TO " . ($schemas[$which] = "s${partitioned}_" . ++$serial);
		});
	$sessions[0]->run($attach->()) if $partitioned;

	my $previous;
	for my $step (1 .. 200)
	{
		pick(@sessions)->run(pick(@migrations)->());

		my $id = 1000 * ($partitioned ? 1 + int rand $leaves : 0) + $step;
		my @names = sort keys %columns;
		my $values = join ', ', map { $columns{$_} eq 'diff' ? "'v$step'" : "'secret$step'" } @names;
		my @stored = map { $columns{$_} eq 'mask' ? "$_=[masked]" : "$_=v$step" } grep { $columns{$_} ne 'exclude' } @names;
		my $list = join ', ', @names;

		pick(@sessions)->run('INSERT INTO ' . $t->() . " (id, $list) VALUES ($id, $values)");
		push @expected, "$table{name}|INSERT|@stored";
		if ($previous)
		{
			pick(@sessions)->run('UPDATE ' . $t->() . " SET ($list) = ROW($values) WHERE id = $previous");
			push @expected, "$table{name}|UPDATE|@stored" if @stored;
		}
		$previous = $id;
		push @digests, $sessions[0]->run(q{SELECT rowlog.seal('} . $name_of->(\%log) . q{')}) if $step % 20 == 0;
	}

	my $log = $name_of->(\%log);
	my $entries = $sessions[1]->run(
		"SELECT table_name, operation, (SELECT string_agg(key || '=' || value, ' ' ORDER BY key)
		                                FROM each(data_new - '{id,k}'::text[]))
		 FROM $log ORDER BY id");
	is_deeply([ split /\n/, $entries ], \@expected, "every change has its entry (partitioned: $partitioned)");
	like($entries, qr/\[masked\]/, 'some values were masked');
	is($sessions[1]->run("SELECT count(*) FROM $log e WHERE e::text ~ 'secret'"), 0, 'no hidden value is in the log');
	is($sessions[1]->run("SELECT finding FROM string_to_table('@digests', ' ') digest, rowlog.verify('$log', digest) WHERE NOT ok"),
		'', 'the seals hold');
}

done_testing();
