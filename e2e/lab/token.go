package lab

import (
	"crypto/rand"
	"encoding/json"
	"net/http"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"
	authv1 "k8s.io/api/authentication/v1"
)

// Sign returns a token that the cluster with this secret accepts for life. The
// API server's own tokens last ten minutes at least, too long for a test.
func Sign(secret, user string, life time.Duration) (string, error) {
	claims := jwt.RegisteredClaims{Subject: user, ID: rand.Text(), ExpiresAt: jwt.NewNumericDate(time.Now().Add(life))}
	return jwt.NewWithClaims(jwt.SigningMethodHS256, claims).SignedString([]byte(secret))
}

// review is the API server's token webhook. Users whose names start with
// "admin" may do anything; others need a role.
func (c *Cluster) review(w http.ResponseWriter, r *http.Request) {
	var review authv1.TokenReview
	if err := json.NewDecoder(r.Body).Decode(&review); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	var claims jwt.RegisteredClaims
	_, err := jwt.ParseWithClaims(review.Spec.Token, &claims, func(*jwt.Token) (any, error) { return []byte(c.Secret), nil })
	known := err == nil
	if !known && c.Recognise != nil {
		claims.Subject, known = c.Recognise(review.Spec.Token)
	}
	if _, revoked := c.revoked.Load(review.Spec.Token); known && !revoked {
		review.Status = authv1.TokenReviewStatus{Authenticated: true, User: authv1.UserInfo{Username: claims.Subject}}
		if strings.HasPrefix(claims.Subject, "admin") {
			review.Status.User.Groups = []string{"system:masters"}
		}
	}
	_ = json.NewEncoder(w).Encode(review)
}

// Revoke makes the cluster refuse a token that it has not accepted in the last
// ten seconds, which is how long it remembers a success.
func (c *Cluster) Revoke(token string) { c.revoked.Store(token, true) }
