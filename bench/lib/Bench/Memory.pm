# Peak private memory of one backend. It reads /proc, so it needs Linux.
package Bench::Memory;
use v5.26;
use warnings;
use Exporter qw(import);
use List::Util qw(max);

use Bench::Options qw(scaled chosen);
use Bench::Query qw(in_schema);
use Bench::Report qw(number target table);
use Bench::Server qw(new_database);
use Bench::Session qw(slurp);
use Bench::Trial qw(set_up $CHANGE);

our @EXPORT_OK = qw(peak_megabytes);

my $NOTE = "The growth of a new backend's `RssAnon`, which leaves out shared buffers, sampled every 2 ms.";

# The kernel's own high-water mark counts shared buffers, hence the sampling.
sub peak_megabytes {
	my ($sql, $expected, $database) = @_;
	my $db = Bench::Session->new($database // 'memory');
	in_schema($db, 'trial');
	my $pid     = $db->query('SELECT pg_backend_pid()');
	my $private = sub { (slurp("/proc/$pid/status") =~ /^RssAnon:\s*(\d+)/m)[0] / 1024 };
	my $peak    = my $start = $private->();
	my $count   = $db->query($sql, sub { $peak = max($peak, $private->()) });
	die "$sql: expected $expected, got $count\n" if defined $expected && $count != $expected;
	return max($peak, $private->()) - $start;
}

sub update_row {
	my ($db, $rows) = @_;
	my ($empty, $logged) = map {
		set_up($db, $_, operation => 'UPDATE', rows => $rows, columns => 'i::bigint AS id, 0 AS counter');
		peak_megabytes('UPDATE t SET counter = counter + 1');
	} 'empty C trigger', 'rowlog';
	$db->expect('entries', 'SELECT count(*) FROM rowlog', $rows);
	return [(map { number($_) } $rows, $empty, $logged), target($logged - $empty, 'at most 10')];
}

sub undo_rows {
	my ($db, $rows) = @_;
	set_up($db, 'rowlog', operation => 'UPDATE', rows => $rows);
	my $before = $db->query('SELECT clock_timestamp()');
	$db->query("UPDATE t $CHANGE; VACUUM ANALYZE t, rowlog");
	my $transaction = $db->query('SELECT transaction_id FROM rowlog LIMIT 1');
	my $work_mem    = $db->query(q{SELECT pg_size_bytes(current_setting('work_mem')) / 2.0 ^ 20});

	my %call = (as_of => "as_of(NULL::t, '$before')", revert => "revert(transaction_id => $transaction)");
	return map {
		my $peak = peak_megabytes("SELECT count(*) FROM rowlog.$call{$_}", $rows);
		[$_, number($rows), number($peak), target($peak / $work_mem, 'at most 10')];
	} grep { chosen(workload => $_) } sort keys %call;
}

sub run {
	my $db = new_database('memory', 'rowlog');
	say "\n## Memory";

	table('One UPDATE, in MB', $NOTE, ['Rows', 'empty C trigger', qw(rowlog Difference Target Verdict)],
		map { update_row($db, scaled($_)) } 1e6, 1e7)
		if chosen(workload => 'update');

	table('Going back, in MB', $NOTE, ['Function', 'Entries to undo', 'Peak', 'Times work_mem', 'Target', 'Verdict'],
		map { undo_rows($db, scaled($_)) } 1e5, 1e6)
		if chosen(workload => 'as_of') || chosen(workload => 'revert');
}

1;
