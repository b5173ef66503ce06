// Package console tests the support console and the merchant portal of the
// real program, in headless Chromium and over plain HTTP.
package console
