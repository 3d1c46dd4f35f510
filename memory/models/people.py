from django.contrib.auth.models import AbstractUser
from django.db import models


class Role(models.IntegerChoices):
    """Each role may do all that the lower ones may."""

    VIEWER = 1, "viewer"
    EDITOR = 2, "editor"
    REVIEWER = 3, "reviewer"
    ADMIN = 4, "admin"


class User(AbstractUser):
    """A person who can sign in. The superuser is the owner."""


class Purpose(models.TextChoices):
    SIGN_IN = "sign-in"
    PASSWORD = "password"


class SignInLink(models.Model):
    """A link that signs a person in once, or lets them set a password. Only its hash is kept."""

    user = models.ForeignKey(User, models.CASCADE, related_name="+")
    issued_by = models.ForeignKey(User, models.CASCADE, null=True, related_name="+")  # an admin
    token_hash = models.CharField(max_length=64, unique=True)
    purpose = models.CharField(max_length=10, choices=Purpose, default=Purpose.SIGN_IN)
    expires_at = models.DateTimeField()

    def __str__(self) -> str:
        return f"link for {self.user}"


class LoginAttempt(models.Model):
    name = models.CharField(max_length=64, db_index=True)
    address = models.CharField(max_length=64)
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return f"try from {self.address}"
