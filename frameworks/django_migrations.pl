# A model's history survives the migrations that Django itself writes for it.
use strict;
use warnings;

use IPC::Run;
use PostgreSQL::Test::Utils;
use Rowlog::Test;
use Test::More;

my $node = start_server('main');
my $db = session($node);
my $project = PostgreSQL::Test::Utils::tempdir;

mkdir $_ or die "cannot make $_: $!" for "$project/shop", "$project/shop/migrations";
append_to_file("$project/$_/__init__.py", '') for 'shop', 'shop/migrations';
append_to_file("$project/settings.py", <<"PY");
SECRET_KEY = 'test'
INSTALLED_APPS = ['shop']
USE_TZ = True
DATABASES = {'default': {'ENGINE': 'django.db.backends.postgresql', 'NAME': 'postgres', 'USER': 'postgres',
                         'HOST': '@{[ $node->host ]}', 'PORT': @{[ $node->port ]}}}
PY

# Runs one of Django's commands, says yes to its questions, and returns its output.
sub django
{
	my @arguments = @_;
	my ($answers, $output) = ("y\n" x 5, '');

	IPC::Run::run([ qw(/usr/bin/python3 -B -m django), @arguments, '--settings=settings', "--pythonpath=$project" ],
		'<', \$answers, '>&', \$output)
	  or die "django @arguments: $output";
	return $output;
}

# Changes the model, and returns the operations that Django made of that.
sub migrate_to
{
	my ($name, @fields) = @_;

	unlink "$project/shop/models.py";
	append_to_file("$project/shop/models.py",
		join "\n    ", "from django.db import models\nclass $name(models.Model):", map { s/ = / = models./r } @fields);
	my $plan = django('makemigrations', 'shop');
	django('migrate');
	return join '; ', $plan =~ /^ +[-~+] (.*)$/gm;
}

# Runs Python on the models, and returns a time after it.
sub orm
{
	my ($code) = @_;
	django('shell', '-c', "from shop.models import *\n$code");
	return $db->run('SELECT now()');
}

my $balance = 'balance = DecimalField(max_digits=8, decimal_places=2)';
my @wide = ('id = BigAutoField(primary_key=True)', 'name = TextField()', $balance);

migrate_to('Customer', 'id = AutoField(primary_key=True)', 'name = CharField(max_length=20)', $balance);
$db->run(q{SELECT rowlog.enable('shop_customer')});
my $created = orm(q{for name in 'ann', 'bob', 'cy': Customer.objects.create(name=name, balance='1.25')});
my $renamed = orm(q{Customer.objects.filter(id=1).update(name='anne'); Customer.objects.filter(id=3).delete()});

is(migrate_to('Customer', @wide), 'Alter field id on customer; Alter field name on customer', 'BigAutoField and TextField');
like(django('sqlmigrate', 'shop', '0002'), qr/TYPE bigint USING "id"::bigint.*TYPE text USING "name"::text/s, 'Django casts with USING');
orm(q{Customer.objects.filter(id=1).update(balance='2.50')});
s/^name/full_name/ for @wide;
is(migrate_to('Customer', @wide), 'Rename field name on customer to full_name', 'a renamed field');
is(migrate_to('Client', @wide), 'Rename model Customer to Client', 'a renamed model');
my $migrated = orm(q{Client.objects.filter(id=2).update(full_name='robert')});

is( $db->run(q{SELECT operation, new_values - 'id' FROM rowlog.history('shop_client', 1)}),
	qq{INSERT|{"name": "ann", "balance": 1.25}\nUPDATE|{"name": "anne"}\nUPDATE|{"balance": 2.50}},
	'history');
is($db->run("SELECT * FROM rowlog.as_of(NULL::shop_client, '$created') ORDER BY id"), "1|ann|1.25\n2|bob|1.25\n3|cy|1.25", 'as_of');
is($db->run("SELECT * FROM rowlog.as_of(NULL::shop_client, '$renamed', 1)"), '1|anne|1.25', 'as_of for one row');

$db->run("SELECT rowlog.revert(id) FROM rowlog WHERE stamp BETWEEN '$created' AND '$renamed' ORDER BY id DESC");
is($db->run('TABLE shop_client ORDER BY id'), "1|ann|2.50\n2|robert|1.25\n3|cy|1.25", 'revert');

is($db->run(q{SELECT rowlog.erase('shop_client', 2, '{full_name}')}), 2, 'erase finds both entries');
unlike($db->run('TABLE rowlog'), qr/bob|robert/, 'and leaves neither name');

s/decimal_places=2/decimal_places=1/ for @wide;
is(migrate_to('Client', @wide), 'Alter field balance on client', 'a cast that rounds');
is($db->run('SELECT balance FROM shop_client WHERE id = 3'), '1.3', 'changes values');
like($db->error("SELECT * FROM rowlog.as_of(NULL::shop_client, '$migrated', 3)"), qr/^55000 .*balance/s, 'so as_of refuses');

done_testing();
