/* A policy file's text is stored, refused or not, and every reader of the database can see it. An
 * options file that was named or copied in its place, or a line of one in a comment, holds keys. */
#pragma once

#include "sqlsm/base/document.h"

/* Puts a * for each character of the number after m_key, sm_key, sa_key and their like.
 * *blob may be NULL, and is replaced if it holds one. */
void stray_keys_hide(const struct blob **blob, enum document_kind kind);
