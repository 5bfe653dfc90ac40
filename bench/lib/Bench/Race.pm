# Runs a write workload under each contender, in rounds that take turns.
#
# Each contender has a database of its own, whose log keeps growing from round to round.  The
# first round only warms up.  Beside what Bench::Trial lists, a workload has:
#
#   name, contenders
#   run       the SQL that is timed
#   timer     or a function of the database's name and the workload that returns seconds
#   changes   changed rows for each row of "source", if not one
#   unlogged  no entries are expected
#   pack      a packed log is packed after the timed part, before its bytes are counted
#   steps     several of the above, each with its name, operation and perhaps rows, run in order
#   prepare   SQL to run first in the new database
#   again     SQL that readies t for the next round, if not what suits the operation
#   new_rows  each round has new rows in "source", from i = {{first}}
#   nonstop   no warm-up, and only the server's own checkpoints
package Bench::Race;
use v5.26;
use warnings;
use Exporter qw(import);
use List::Util qw(min sum);

use Bench::Contenders qw(contenders);
use Bench::Options qw(chosen);
use Bench::Report qw(spread);
use Bench::Server qw(new_database drop_database);
use Bench::Session qw(expand);
use Bench::Trial qw(with_defaults fill_source make_tables start_logging);

our @EXPORT_OK = qw(race);

my %AGAIN = (INSERT => 'DELETE FROM t', UPDATE => '', DELETE => '{{fill}}', TRUNCATE => '{{fill}}');

# Returns a runner: a contender with its database, ready for the first round.
sub enter {
	my ($contender, $database, %workload) = @_;
	my $db = new_database($database);
	$db->query($workload{prepare} // '');
	make_tables($db, %workload);

	# Whatever table appears from here on is the contender's, and counts towards its bytes.
	my $workload_tables = $db->query(q{SELECT array_agg(oid) FROM pg_class WHERE relkind = 'r'});
	$db->query($contender->{install});
	start_logging($db, $contender, %workload);

	my $runner = { %$contender, database => $database, db => $db, workload_tables => $workload_tables };
	$runner->{expected} = count_entries($runner);
	return $runner;
}

sub count_entries {
	my ($runner) = @_;
	return scalar $runner->{db}->query("SELECT count(*) FROM $runner->{log}");
}

sub check_entries {
	my ($runner, $name) = @_;
	my $count = count_entries($runner);
	die "entries of $runner->{name} in $name: expected $runner->{expected}, got $count\n"
		if $count != $runner->{expected};
}

# The size of the contender's tables, and the WAL position.
sub bytes_so_far {
	my ($runner) = @_;
	return split /\|/, $runner->{db}->query(<<~"SQL");
		SELECT coalesce(sum(pg_total_relation_size(oid)), 0), pg_current_wal_insert_lsn() - '0/0'
		FROM pg_class WHERE relkind = 'r' AND oid <> ALL ('$runner->{workload_tables}')
		SQL
}

# One for each step, so that no trigger runs a single row with a plan that it cached for thousands.
sub connection_for {
	my ($runner, $step) = @_;
	return $runner->{connections}{$step} //= do {
		my $db = Bench::Session->new($runner->{database});
		$db->query($runner->{connect});
		$db;
	};
}

# Returns microseconds, log bytes and WAL bytes, each per changed row.
sub run_step {
	my ($runner, %step) = @_;
	my $changed = $step{rows} * ($step{changes} // 1);
	my $db      = connection_for($runner, $step{name});

	$db->query('VACUUM (FREEZE, ANALYZE) ' . join(', ', $step{tables}->@*) . '; SELECT setseed(0)');
	my @before = bytes_so_far($runner);
	my $seconds =
		  $step{timer}
		? $step{timer}->($runner->{database}, %step)
		: $db->seconds(expand($step{run}, %step, begin => $runner->{begin}));
	$db->query($runner->{pack}) if $step{pack};
	my @after = bytes_so_far($runner);

	$runner->{expected} += $changed * ($runner->{entries}{ $step{operation} } // 1) unless $step{unlogged};
	return (
		time  => $seconds * 1e6 / $changed,
		bytes => ($after[0] - $before[0]) / $changed,
		wal   => ($after[1] - $before[1]) / $changed);
}

sub ready_again {
	my ($runner, %workload) = @_;
	fill_source($runner->{db}, %workload) if $workload{new_rows};
	my $again = $workload{again} // $AGAIN{ $workload{operation} } or return;
	check_entries($runner, $workload{name});
	$runner->{db}->query(expand($again, %workload));
	$runner->{expected} = count_entries($runner);
}

sub mean {
	my (@values) = @_;
	return sum(@values) / @values;
}

# Returns, by contender: total and added time, its spread, log bytes, added WAL bytes, and the samples.
sub summarise {
	my ($samples) = @_;
	my $base = $samples->{'no trigger'};
	my %result;
	for my $name (keys %$samples) {
		my $own = $samples->{$name};
		$result{$name} = {
			total   => min($own->{time}->@*),
			spread  => spread($own->{time}->@*),
			bytes   => mean($own->{bytes}->@*),
			added   => $base && min($own->{time}->@*) - min($base->{time}->@*),
			wal     => $base && mean($own->{wal}->@*) - mean($base->{wal}->@*),
			samples => $own,
		};
	}
	return \%result;
}

# Returns the chosen steps, each with its "result".
sub race {
	my ($rounds, %given) = @_;
	my %workload = with_defaults(%given);
	my @steps    = map { +{ %workload, %$_, samples => {} } } ($workload{steps} // [{}])->@*;
	my @chosen   = grep { chosen(workload => $_->{name}) } @steps or return;

	# Later steps need the inserts and deletes, chosen or not.
	@steps = grep { $_->{operation} ne 'UPDATE' || chosen(workload => $_->{name}) } @steps;

	my $number  = 0;
	my @runners = map { enter($_, 'race_' . ++$number, %workload) } contenders($workload{contenders}->@*) or return;
	my $warm_up = $workload{nonstop} ? 0 : 1;

	for my $round (0 .. $warm_up + $rounds - 1) {
		my $first = $workload{new_rows} ? 1 + $round * $workload{rows} : 1;
		for my $runner (@runners) {
			ready_again($runner, %workload, first => $first) if $round > 0;

			# No one is to write out another's pages, or to wait for a new WAL file.
			$runner->{db}->query('CHECKPOINT') unless $workload{nonstop};
			for my $step (@steps) {
				my %sample = run_step($runner, %$step, first => $first);
				next if $round < $warm_up;
				push $step->{samples}{ $runner->{name} }{$_}->@*, $sample{$_} for keys %sample;
			}
		}
		push @runners, shift @runners;    # so that no one always goes first
	}

	check_entries($_, $workload{name}) for @runners;
	my @databases = map { $_->{database} } splice @runners;
	drop_database($_) for @databases;
	$_->{result} = summarise($_->{samples}) for @chosen;
	return @chosen;
}

1;
