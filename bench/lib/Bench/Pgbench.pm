# Throughput of pgbench's own transaction, with the three tables that it updates logged.
package Bench::Pgbench;
use v5.26;
use warnings;
use List::Util qw(max min pairs);

use Bench::Contenders qw(contenders rowlogs attach);
use Bench::Options qw(scaled rounds chosen);
use Bench::Report qw(median number table);
use Bench::Server qw(new_database);

my @KEYS = (pgbench_accounts => 'aid', pgbench_tellers => 'tid', pgbench_branches => 'bid');

sub pgbench {
	my (@arguments) = @_;
	my $output = qx{pgbench @arguments clients 2>&1};
	die "pgbench failed:\n$output" if $?;
	return $output;
}

# Returns transactions per second for each number of clients.
sub trial {
	my ($contender, @clients) = @_;
	my $db = new_database('clients');
	pgbench('--initialize --init-steps dtGvp --scale', scaled(10));
	$db->query("$contender->{install}; SELECT rowlog.create_log(); $contender->{alter_log}; CHECKPOINT");
	$db->query(attach($contender, @$_)) for pairs @KEYS;

	my %tps = map {
		$_ => pgbench('--no-vacuum --protocol prepared --time', scaled(3), '--client', $_) =~ /^tps = ([\d.]+)/m
	} @clients;

	# A delta of zero changes nothing.
	my $changes = 3 * $db->query('SELECT count(*) FROM pgbench_history WHERE delta <> 0');
	$db->expect("entries of $contender->{name}",
		'SELECT count(*) FROM rowlog', $changes * ($contender->{entries}{UPDATE} // 1));
	return %tps;
}

sub cell {
	my ($own, $base) = @_;
	my $cell = sprintf '%s (+/-%.0f%%)', number(int median(@$own)), 50 * (max(@$own) - min(@$own)) / median(@$own);
	return $cell if !$base || $base == $own;
	return sprintf '%s, %.0f%% lost', $cell, 100 * (1 - median(@$own) / median(@$base));
}

sub run {
	my @clients    = grep { chosen(workload => "pgbench, $_ clients") } 1, 8, 32 or return;
	my @contenders = contenders('no trigger', rowlogs(), qw(statement-level row-level));
	my @names      = map { $_->{name} } @contenders;
	my %samples;

	for my $contender ((@contenders) x rounds(3)) {
		my %tps = trial($contender, @clients);
		push $samples{$_}{ $contender->{name} }->@*, $tps{$_} for @clients;
	}

	my @rows;
	for my $clients (@clients) {
		my $tps = $samples{$clients};
		push @rows, [$clients, map { cell($tps->{$_}, $tps->{'no trigger'}) } @names];
	}
	say "\n## pgbench";
	table('Transactions per second', <<~"END", ['Clients', @names], @rows);
		The median of @{[ rounds(3) ]} interleaved rounds of @{[ scaled(3) ]} s, and half their range. Prepared statements,
		scale factor @{[ scaled(10) ]}, three entries per transaction. pgbench shares the server's cores.
		END
}

1;
