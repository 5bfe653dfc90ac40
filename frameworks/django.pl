# Follows docs/guides/django.md in a small Django project.
use strict;
use warnings;

use Rowlog::Project;
use Test::More;

my $project = Rowlog::Project->new('docs/guides/django.md', 'shop');
$project->add_files(<<'FILES');
==> manage.py
import os
from django.core.management import execute_from_command_line
os.environ["DJANGO_SETTINGS_MODULE"] = "settings"
execute_from_command_line()
==> settings.py
SECRET_KEY = "test"
USE_TZ = True
ALLOWED_HOSTS = ["testserver"]
ROOT_URLCONF = "shop.urls"
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
DATABASES = {"default": {"ENGINE": "django.db.backends.postgresql", "NAME": "shop"}}
INSTALLED_APPS = ["django.contrib.auth", "django.contrib.contenttypes", "django.contrib.sessions", "shop"]
MIDDLEWARE = ["django.contrib.sessions.middleware.SessionMiddleware",
              "django.contrib.auth.middleware.AuthenticationMiddleware"]
==> shop/__init__.py
==> shop/models.py
from django.db import models
class Customer(models.Model):
    name = models.TextField()
==> shop/urls.py
from django.http import HttpResponse
from django.urls import path
from shop import models
def pay(request, pk):
    models.Order.objects.filter(pk=pk).update(status=request.POST.get("status", "paid"))
    assert "fail" not in request.POST
    return HttpResponse()
urlpatterns = [path("orders/<int:pk>/pay", pay)]
FILES
$project->sh('python3 manage.py makemigrations shop');
$project->follow('Install the extension', 'Turn logging on', "Pass the request's user", "Show a row's activity");

$project->add_files(<<'FILES');
==> shop/models.py
class Order(models.Model):
    status = models.TextField()
==> requests.py
from django.contrib.auth.models import User
from django.test import Client
from shop.activity import activity
from shop.models import Order
order = Order.objects.create(status="open")
client = Client(raise_request_exception=False)
client.force_login(User.objects.create_user("ana", password="secret"))
client.post(f"/orders/{order.pk}/pay")
client.post(f"/orders/{order.pk}/pay", {"status": "lost", "fail": 1})
Client().post(f"/orders/{order.pk}/pay", {"status": "sent"})
for entry in activity(order):
    print("entry", entry["author"], entry["operation"], entry["values"]["status"])
FILES
$project->sh('python3 manage.py makemigrations; python3 manage.py migrate');
is( join('; ', $project->sh('python3 manage.py shell < requests.py') =~ /^entry (.*)/gm),
	'None UPDATE sent; ana UPDATE paid; None INSERT open',
	'a new model is logged with each request\'s user, and a failed request leaves nothing');
is($project->sql('SELECT count(*) FROM django_session'), 1, 'there is a session');
is($project->sql(q{SELECT table_name, operation, data_new -> 'password' FROM audit.rowlog WHERE table_name ~ 'session|user'}),
	'auth_user|INSERT|[masked]', 'but the log has no session, password or sign-in');

like($project->sh('python3 manage.py makemigrations --check'), qr/No changes detected/, 'the schema diff is empty');
unlike($project->sh('python3 manage.py inspectdb --include-views'), qr/rowlog|data_op_log/, 'inspectdb sees nothing');
like($project->follow('Test it'), qr/^Ran 1 test.*^OK$/ms, 'the test runner runs and flushes');
$project->sh('python3 manage.py flush --no-input');
is($project->sql(q{SELECT count(*) FROM audit.rowlog WHERE table_name = 'shop_order' AND operation = 'TRUNCATE'}), 1, 'a flush is logged');
$project->sh('python3 manage.py migrate shop 0001; python3 manage.py migrate');

$project->all_followed_ok;
done_testing();
