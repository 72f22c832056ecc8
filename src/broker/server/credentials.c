/*
 * credentials.c
 *		Making and loading the broker's key, certificate and token.
 *
 * The key and the certificate share a file, so that no crash can leave one without the other.
 * The folder is locked throughout, so that two first uses agree.
 */
#include "broker/server/credentials.h"

#include <errno.h>
#include <openssl/pem.h>
#include <openssl/rand.h>
#include <string.h>

#include "broker/channel.h"
#include "broker/server/log.h"

#define IDENTITY_FILE "identity.pem"
#define TOKEN_FILE "token"
#define SECRET_PATH "\"%s" PATH_SEPARATOR "%s\""
#define MAX_SECRET_FILE 16384
#define TOKEN_RANDOM_SIZE 32
#define MIN_TOKEN 16

/* RFC 5280's date for a certificate that does not expire.  Clients trust it by its fingerprint. */
#define NEVER_EXPIRES "99991231235959Z"

typedef struct SecretFile
{
	const char *name;
	bool (*generate)(BIO *content);
	bool (*parse)(Bytes content, Credentials *credentials);
	const char *expected;
} SecretFile;

static bool
sign_certificate(X509 *certificate, EVP_PKEY *key)
{
	X509_NAME *name = X509_get_subject_name(certificate);
	uint8_t serial[8];

	return RAND_bytes(serial, sizeof(serial)) == 1 &&
		   X509_set_version(certificate, X509_VERSION_3) &&
		   ASN1_INTEGER_set_uint64(X509_get_serialNumber(certificate), get_u64(serial) | 1) &&
		   X509_NAME_add_entry_by_txt(name, "CN", MBSTRING_ASC, (const uint8_t *) PROGRAM_NAME, -1,
									  -1, 0) &&
		   X509_set_issuer_name(certificate, name) &&
		   X509_gmtime_adj(X509_getm_notBefore(certificate), 0) &&
		   ASN1_TIME_set_string(X509_getm_notAfter(certificate), NEVER_EXPIRES) &&
		   X509_set_pubkey(certificate, key) && X509_sign(certificate, key, EVP_sha256()) > 0;
}

static bool
generate_identity(BIO *content)
{
	EVP_PKEY *key = EVP_PKEY_Q_keygen(NULL, NULL, "EC", "P-256");
	X509 *certificate = X509_new();
	bool made = key && certificate && sign_certificate(certificate, key) &&
				PEM_write_bio_PrivateKey(content, key, NULL, NULL, 0, NULL, NULL) &&
				PEM_write_bio_X509(content, certificate);

	X509_free(certificate);
	EVP_PKEY_free(key);
	return made;
}

static bool
use_identity(X509 *certificate, EVP_PKEY *key, Credentials *credentials)
{
	uint8_t digest[BROKER_DIGEST_SIZE];

	credentials->tls = broker_tls_context(TLS_server_method());
	if (credentials->tls == NULL || !SSL_CTX_use_certificate(credentials->tls, certificate) ||
		!SSL_CTX_use_PrivateKey(credentials->tls, key) ||
		!SSL_CTX_check_private_key(credentials->tls) ||
		!X509_digest(certificate, EVP_sha256(), digest, NULL))
		return false;
	broker_format_fingerprint(digest, credentials->fingerprint);
	return true;
}

static bool
parse_identity(Bytes content, Credentials *credentials)
{
	static char no_passphrase[] = ""; /* or OpenSSL would ask for one on the terminal */
	BIO *text = BIO_new_mem_buf(content.data, (int) content.length);
	EVP_PKEY *key = text ? PEM_read_bio_PrivateKey(text, NULL, NULL, no_passphrase) : NULL;
	X509 *certificate =
		key && BIO_reset(text) == 1 ? PEM_read_bio_X509(text, NULL, NULL, no_passphrase) : NULL;
	bool parsed = certificate && use_identity(certificate, key, credentials);

	X509_free(certificate);
	EVP_PKEY_free(key);
	BIO_free(text);
	return parsed;
}

static bool
generate_token(BIO *content)
{
	uint8_t random[TOKEN_RANDOM_SIZE];
	bool made = RAND_priv_bytes(random, sizeof(random)) == 1;

	for (size_t i = 0; made && i < sizeof(random); i++)
		made = BIO_printf(content, "%02x", random[i]) > 0;
	return made && BIO_puts(content, "\n") > 0;
}

static bool
parse_token(Bytes content, Credentials *credentials)
{
	while (content.length > 0 && content.data[content.length - 1] <= ' ')
		content.length--;
	if (content.length < MIN_TOKEN || content.length > BROKER_MAX_TOKEN)
		return false;
	for (size_t i = 0; i < content.length; i++)
	{
		if (content.data[i] <= ' ' || content.data[i] > '~')
			return false;
	}
	memcpy(credentials->token, content.data, content.length);
	return true;
}

static const SecretFile secret_files[SECRET_FILE_COUNT] = {
	{IDENTITY_FILE, generate_identity, parse_identity, "a private key and its certificate"},
	{TOKEN_FILE, generate_token, parse_token, "a token of 16 to 256 visible characters"}};

static bool
create_secret(const char *folder, const SecretFile *secret)
{
	BIO *content = BIO_new(BIO_s_mem());
	char *data = NULL;
	long length;
	int error;

	if (content == NULL || !secret->generate(content))
	{
		BIO_free(content);
		return COMPLAIN("OpenSSL could not generate %s", secret->expected);
	}
	length = BIO_get_mem_data(content, &data);
	error =
		platform_write_private(folder, secret->name, (Bytes){(uint8_t *) data, (size_t) length});
	BIO_free(content);
	if (error != 0)
		return COMPLAIN("could not create " SECRET_PATH ": %s", folder, secret->name,
						platform_error_text(error));
	return true;
}

static bool
load_secret(const SecretFile *secret, Credentials *credentials, uint64_t *identity)
{
	const char *folder = credentials->folder;
	Location location = {folder, secret->name};
	uint8_t content[MAX_SECRET_FILE];
	size_t length = 0;
	BrokerFileInfo info;
	bool is_private = false;
	File file;
	int error = platform_open(location, &file, &info);

	if (error == ENOENT)
	{
		if (!create_secret(folder, secret))
			return false;
		error = platform_open(location, &file, &info);
	}
	if (error == 0)
	{
		is_private = platform_is_private(file);
		error = platform_read(file, 0, sizeof(content), content, &length);
		platform_close(file);
	}
	if (error != 0)
		return COMPLAIN("could not read " SECRET_PATH ": %s", folder, secret->name,
						platform_error_text(error));
	if (!is_private)
		return COMPLAIN(SECRET_PATH " is open to other users; %s", folder, secret->name,
						platform_privacy_fix);
	if (!secret->parse((Bytes){content, length}, credentials))
		return COMPLAIN(SECRET_PATH " does not hold %s; delete it to have a new one made", folder,
						secret->name, secret->expected);
	*identity = info.identity;
	return true;
}

static bool
fail_folder(const char *state_dir, int error)
{
	return COMPLAIN("could not use state folder \"%s\": %s", state_dir, platform_error_text(error));
}

bool
credentials_load(const char *state_dir, Credentials *credentials)
{
	File lock;
	int error = platform_lock_folder(state_dir, &lock);
	bool loaded;

	if (error != 0)
		return fail_folder(state_dir, error);
	memset(credentials, 0, sizeof(*credentials));
	error = platform_real_folder(state_dir, credentials->folder);
	loaded = error == 0 || fail_folder(state_dir, error);
	for (int i = 0; loaded && i < SECRET_FILE_COUNT; i++)
		loaded = load_secret(&secret_files[i], credentials, &credentials->secret_files[i]);
	platform_close(lock);
	return loaded;
}

bool
credentials_accept(const Credentials *credentials, Bytes token)
{
	uint8_t padded[sizeof(credentials->token)] = {0};

	if (token.length > BROKER_MAX_TOKEN || memchr(token.data, '\0', token.length) != NULL)
		return false;
	memcpy(padded, token.data, token.length);
	return CRYPTO_memcmp(padded, credentials->token, sizeof(padded)) == 0;
}
