package console

import (
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
	"net/http"
	"sync"
)

//go:embed assets templates
var files embed.FS

// assetVersions holds a digest of each asset, by its name. A page links to an
// asset with its digest, so browsers can keep it until it changes.
var assetVersions = sync.OnceValue(func() map[string]string {
	versions := map[string]string{}
	entries, _ := fs.ReadDir(files, "assets") // Embedded files cannot fail to be read.
	for _, entry := range entries {
		content, _ := files.ReadFile("assets/" + entry.Name())
		versions[entry.Name()] = fmt.Sprintf("%.6x", sha256.Sum256(content))
	}
	return versions
})

func assetPath(name string) string {
	return "/console/assets/" + name + "?v=" + assetVersions()[name]
}

func serveAsset(w http.ResponseWriter, r *http.Request) {
	name := r.PathValue("name")
	version, ok := assetVersions()[name]
	if !ok {
		http.NotFound(w, r)
		return
	}
	// During an upgrade, a node may be asked for another node's version.
	if r.URL.Query().Get("v") == version {
		w.Header().Set("Cache-Control", "public, max-age=31536000, immutable")
	}
	http.ServeFileFS(w, r, files, "assets/"+name)
}
