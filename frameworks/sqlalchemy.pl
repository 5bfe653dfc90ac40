# Follows docs/guides/sqlalchemy.md in a small Flask application.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Rowlog::Project;
use Test::More;

my $project = Rowlog::Project->new('docs/guides/sqlalchemy.md', 'shop');
$project->add_files(<<'FILES');
==> shop.py
from flask import Flask, g, request
from sqlalchemy import Column, Integer, Text, create_engine
from sqlalchemy.orm import declarative_base, sessionmaker
from rowlog_context import set_author
engine = create_engine("postgresql://", future=True)
Session = sessionmaker(engine, future=True)
Base = declarative_base()
app = Flask(__name__)
class User(Base):
    __tablename__ = "users"
    id = Column(Integer, primary_key=True)
    password_hash = Column(Text)
@app.post("/orders/<int:id>/pay")
def pay(id):
    with Session() as session:
        order = session.get(Order, id)
        if "X-User" in request.headers:
            set_author(session, request.headers["X-User"])
        for status in request.args.get("status", "paid").split():
            order.status = status
            session.commit()
    return ""
FILES
$project->follow('Install the extension', "Pass the request's user", "Show a row's activity");
$project->sh(<<'SH');
alembic init migrations
sed -i 's|^sqlalchemy.url.*|sqlalchemy.url = postgresql://|' alembic.ini
sed -i 's/^target_metadata = None/import shop; target_metadata = shop.Base.metadata/' migrations/env.py
alembic revision --autogenerate --rev-id initial
SH
$project->follow('Turn logging on');

$project->add_files(<<'FILES');
==> shop.py
class Order(Base):
    __tablename__ = "orders"
    id = Column(Integer, primary_key=True)
    status = Column(Text)
==> visit.py
from activity import activity
from shop import Order, Session, User, app
with Session() as session:
    order = Order(status="open")
    session.add_all([order, User(password_hash="secret")])
    session.commit()
    app.test_client().post(f"/orders/{order.id}/pay?status=paid+packed", headers={"X-User": "ana"})
    app.test_client().post(f"/orders/{order.id}/pay?status=sent")
    for entry in activity(session, order):
        print("entry", entry.author, entry.operation, entry.new_values["status"])
FILES
$project->sh('alembic revision --autogenerate; alembic upgrade head');
is( join('; ', $project->sh('python3 visit.py') =~ /^entry (.*)/gm),
	'None UPDATE sent; ana UPDATE packed; ana UPDATE paid; None INSERT open',
	'a new model is logged with each request\'s user, across commits');
is($project->sql(q{SELECT data_new -> 'password_hash' FROM audit.rowlog WHERE table_name = 'users'}), '[masked]', 'no password');

sub diff_is_empty
{
	my ($revision, $name) = @_;
	$project->sh("alembic revision --autogenerate --rev-id $revision; alembic upgrade head");
	return like(slurp_file($project->path("migrations/versions/${revision}_.py")), qr/\A(?!.*\bop\.).*^    pass$/ms, $name);
}
diff_is_empty('same', 'autogenerate finds nothing');
$project->sh(<<'SH');
sed -i -e 's/connection=connection,/& include_schemas=True, include_name=include_name,/' \
	-e '1i from migrations.rowlog_filter import include_name' migrations/env.py
grep include_schemas migrations/env.py
SH
diff_is_empty('schemas', 'nor with include_schemas');

like($project->follow('Test it'), qr/ 1 passed/, 'the tests run');
is($project->sql('SELECT (SELECT count(*) FROM orders), count(*) FROM audit.rowlog', 'shop_test'), '0|0', 'and flush');

$project->all_followed_ok;
done_testing();
