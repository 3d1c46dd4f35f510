"""Accounts, single sign-on identities, sign-in links and login attempts."""

from django.contrib.auth.models import AbstractUser, Group
from django.db import models
from django.utils import timezone


class Role(models.IntegerChoices):
    """Each role may do all that the lower ones may."""

    VIEWER = 1, "viewer"
    EDITOR = 2, "editor"
    REVIEWER = 3, "reviewer"
    ADMIN = 4, "admin"


class User(AbstractUser):
    """A person who can sign in. The superuser is the owner."""

    # The groups that single sign-on gave this person, and when it last confirmed them.
    provided_groups = models.ManyToManyField(Group, blank=True, related_name="+")
    groups_confirmed_at = models.DateTimeField(null=True, blank=True)
    # When the last single sign-on stops counting. Null for a person who signs in without it.
    vouched_until = models.DateTimeField(null=True, blank=True)

    @property
    def is_suspended(self) -> bool:
        """Whether they must sign in again. The provider does not tell us when a person has left it."""
        return self.vouched_until is not None and self.vouched_until <= timezone.now()


class Identity(models.Model):
    """A person's identity at an OpenID Connect provider. Unlike a name, a subject is never reassigned."""

    user = models.ForeignKey(User, models.CASCADE, related_name="identities")
    issuer = models.CharField(max_length=255)
    subject = models.CharField(max_length=255)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["issuer", "subject"], name="one_account_per_identity")]

    def __str__(self) -> str:
        return f"{self.user} at {self.issuer}"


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
