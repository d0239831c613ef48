"""A Django site with a login, a protected download and redirects. It knows nothing of any proxy or prefix."""
from urllib.parse import quote

from django.conf import settings
from django.core.wsgi import get_wsgi_application
from django.http import HttpResponse, HttpResponseForbidden
from django.shortcuts import redirect
from django.urls import path

settings.configure(
    ROOT_URLCONF=__name__, SECRET_KEY="for tests", ALLOWED_HOSTS=["*"],
    SESSION_ENGINE="django.contrib.sessions.backends.signed_cookies",
    MIDDLEWARE=["django.contrib.sessions.middleware.SessionMiddleware",
                "django.middleware.common.CommonMiddleware"])


def home(request):
    return HttpResponse(f"hello {request.session.get('user', 'stranger')}")


def log_in(request):
    request.session["user"] = request.POST["user"]
    return redirect(request.build_absolute_uri("/"))


def download(request, name):
    if "user" not in request.session:
        return HttpResponseForbidden()
    return HttpResponse(headers={"X-Accel-Redirect": f"/private/{quote(name)}",
                                 "Content-Disposition": "attachment"})


urlpatterns = [path("", home), path("login/", log_in), path("download/<name>", download)]
application = get_wsgi_application()
